from graphcore.transforms.cutting import cut as cut
from graphcore.transforms.edit import clear_devices as clear_devices
from graphcore.transforms.edit import inline_functions as inline_functions
from graphcore.transforms.fixing import fix_inputs as fix_inputs
from graphcore.transforms.freezing import freeze as freeze
from graphcore.transforms.hardcoded_sizes import PinnedSizeError as PinnedSizeError
from graphcore.transforms.resizing import resize_inputs as resize_inputs
