"""Audio, recurrent cells and connectionist temporal classification."""
