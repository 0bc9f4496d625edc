"""The limits that need not be compiled into other modules. limits.pxd has the rest."""

# Files
LARGEST_MESSAGE = 2**31 - 1  # Protobuf has the same limit.
MAX_FIELDS = 1_000_000  # A meta graph has a field for each signature, collection and asset.
# Gzip can expand a thousandfold. Weights expand less than twice, and text some tens of times.
GZIP_FLOOR = 512 << 20
GZIP_RATIO = 100
MAX_PATHS_TO_FOLDER = 100  # Links within a SavedModel lead to one folder in this many ways.
MAX_V1_SLICES = 1 << 20  # One file of a V1 checkpoint lists this many slices.
MAX_V1_EXPANSION = 32  # Its slices have this many elements and bytes of keys for each byte of the file.
MAX_FUSED_STEPS = 4  # TensorFlow.js fuses at most a bias, a sum and an activation into a product.
MAX_CREATOR_DEPTH = 100  # This many nodes and calls lie on the way to a saved function's table.

# Values
MAX_FILLED_BYTES = 2**32  # A few bytes can claim any size, because the last value repeats to fill the shape.
MAX_ARRAY_BYTES = 2**32  # The evaluator makes no larger array.
MAX_KEPT_BYTES = 16 << 20  # A graph or a session keeps this much of what it has evaluated.
MAX_EVALUATED_RANK = 32  # Many of numpy's functions take no more axes.
STEPS_PER_BYTE = 1024  # One op may do this many multiply-adds for each byte that its arrays may have.

# Edits
MAX_INLINED_BYTES = 2**31  # Inlining copies this many bytes beyond what the library has.
MAX_MATCH_STEPS = 1 << 20  # A pattern's parts are tried this often at one root, in all their orders.
MAX_HIDDEN_SIZES = 32  # Resizing finds this many hardcoded sizes, one behind another.
MAX_RESIZED_NESTING = 32  # It looks for them in this many loops and branches, one within another.
MAX_SIZE_ELEMENTS = 4096  # A tensor on the way to a size or a count has this many elements.
MAX_WEIGHT_READERS = 256  # The search for a weight's output channels looks at this many readers.

# Reports
MAX_GUESSED_OUTPUTS = 1000  # This many tensors of one node are guessed to be outputs.
MAX_COSTED_INPUTS = 1000  # A summary gives the cost of a model that has this many inputs.
FREE_SUMMARY_VISITS = 100_000  # For that it visits this many nodes in functions, and more for each node.
MAX_EXPANDED = 1 << 26  # A diff expands a repeated value to this many elements.
