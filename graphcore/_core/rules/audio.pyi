"""Sound files, spectrograms and the features made from them."""
