"""Decoding, resizing and adjusting images, and boxes on them."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, known, size, value
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply


cdef Dim extent(Context c, int64_t index, int64_t position) except Dim.ERROR nogil:
    dim = c.element(index, position)
    return c.unknown() if dim == size(-1) else dim


cdef Shape resized(Context c, Shape images, int64_t index) except Shape.ERROR nogil:
    images = c.with_rank(images, 4)
    c.with_value(c.at(c.ranked_input(index, 1), 0), 2)
    return c.shape4(c.at(images, 0), extent(c, index, 0), extent(c, index, 1), c.at(images, 3))


cdef int resize(Context c) except -1 nogil:
    return c.set_output(0, resized(c, c.input(0), 1))


cdef int transform(Context c) except -1 nogil:
    return c.set_output(0, resized(c, c.input(0), 2))


cdef int crop_and_resize(Context c) except -1 nogil:
    boxes = c.ranked_input(1, 2)
    c.with_value(c.at(boxes, 1), 4)
    count = c.merge_dims(c.at(boxes, 0), c.at(c.ranked_input(2, 1), 0))
    return c.set_output(0, c.replace_dim(resized(c, c.input(0), 3), 0, count))


cdef int crop_image_gradient(Context c) except -1 nogil:
    return c.set_output(0, c.with_rank(c.shape_from(3), 4))


cdef int glimpse(Context c) except -1 nogil:
    glimpses, offsets = resized(c, c.input(0), 1), c.ranked_input(2, 2)
    c.with_value(c.at(offsets, 1), 2)
    if c.attr_bool("uniform_noise") and not (c.attr_is("noise", "") or c.attr_is("noise", "uniform")):
        fail("it asks for uniform noise and for another kind at once")
    return c.set_output(0, c.replace_dim(glimpses, 0, c.merge_dims(c.at(glimpses, 0), c.at(offsets, 0))))


cdef int random_crop(Context c) except -1 nogil:
    apply(c, "[?,?,?] [2]")
    return c.set_output(0, c.shape3(extent(c, 1, 0), extent(c, 1, 1), c.dim(c.input(0), 2)))


cdef Dim decoded_channels(Context c) except Dim.ERROR nogil:
    """0 leaves it to the file."""
    c.ranked_input(0, 0)
    channels = c.attr_int("channels")
    if channels < 0:
        fail("it asks for {} channels", channels)
    return size(channels) if channels else c.unknown()


cdef int decode_still(Context c) except -1 nogil:
    return c.set_output(0, c.shape3(c.unknown(), c.unknown(), decoded_channels(c)))


cdef int decode_frames(Context c) except -1 nogil:
    return c.set_output(0, c.shape4(c.unknown(), c.unknown(), c.unknown(), decoded_channels(c)))


cdef int decode_any(Context c) except -1 nogil:
    decoded_channels(c)
    return 0 if c.attr_bool("expand_animations") else decode_still(c)


cdef int decode_and_crop(Context c) except -1 nogil:
    apply(c, "[] [4]")
    return c.set_output(0, c.shape3(extent(c, 1, 2), extent(c, 1, 3), decoded_channels(c)))


cdef int draw_boxes(Context c) except -1 nogil:
    apply(c, "[?,?,?,?] [?,?,4]")
    channels = c.dim(c.input(0), 3)
    if known(channels) and value(channels) not in (1, 3, 4):
        fail("it draws on 1, 3 or 4 channels, not on {}", value(channels))
    return c.set_output(0, c.input(0))


cdef int suppression(Context c) except -1 nogil:
    """All outputs but the last have an element for each box that is kept, or else are padded."""
    apply(c, "[n,4] [n] []*")
    c.set_outputs(c.vector(c.size_from(2) if c.attr_bool("pad_to_max_output_size") else c.unknown()))
    return c.set_output(c.num_outputs - 1, Shape.SCALAR)


cdef int combined_suppression(Context c) except -1 nogil:
    apply(c, "[b,n,?,4] [b,n,?] [] [] [] []")
    batch, variants, classes = c.dim(c.input(0), 0), c.dim(c.input(0), 2), c.dim(c.input(1), 2)
    if variants != Dim.ONE and c.dims_conflict(variants, classes):
        fail("it has {} boxes in each place, but needs 1 or all {} classes", value(variants), value(classes))
    per_class, count = c.size_from(2), c.size_from(3)
    if count == Dim.ZERO:
        fail("it must keep at least one box")
    if c.attr_bool("pad_per_class"):
        if per_class == Dim.ZERO:
            fail("it must keep at least one box of each class")
        count = c.min(count, c.multiply(per_class, classes))
    if c.symbolic:
        batch = c.merge_dims(batch, c.dim(c.input(1), 0))
    c.set_outputs(c.matrix(batch, count))
    c.set_output(0, c.shape3(batch, count, size(4)))
    return c.set_output(3, c.vector(batch))


register(resize, "ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ScaleAndTranslate")
register(resize, "ResizeNearestNeighborGrad")
define("? S -> S", "ResizeBicubicGrad ResizeBilinearGrad ScaleAndTranslateGrad")
define("? ? [] [] -> ? [] []", "QuantizedResizeBilinear", then=resize)
register(transform, "ImageProjectiveTransformV2 ImageProjectiveTransformV3")
register(crop_and_resize, "CropAndResize")
register(crop_image_gradient, "CropAndResizeGradImage")
define("? ? S -> S", "CropAndResizeGradBoxes")
register(glimpse, "ExtractGlimpse ExtractGlimpseV2")
register(random_crop, "RandomCrop")

register(decode_still, "DecodeBmp DecodeJpeg DecodeJxl DecodePng")
register(decode_frames, "DecodeWebP")
register(decode_any, "DecodeImage")
register(decode_and_crop, "DecodeAndCropJpeg")
define("[] -> [?,?,?,3]", "DecodeGif")
define("[] -> [3]", "ExtractJpegShape")
define("[?,?,?] -> []", "EncodeJpeg EncodeJpegVariableQuality")
define("[B,?,?,?] -> B", "EncodePng")

define("[B,h,w,c] []* -> [B,h,w,c]", "AdjustContrast AdjustContrastv2")
define("[B,h,w,c] -> [B,h,w,c]", "AdjustHue AdjustSaturation DrawBoundingBoxesV2")
define("[B,3] -> [B,3]", "HSVToRGB RGBToHSV")

register(draw_boxes, "DrawBoundingBoxes")
define("[n,4] [n] []* -> [?]", "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3")
define("[n,n] [n] []* -> [?]", "NonMaxSuppressionWithOverlaps")
register(suppression, "NonMaxSuppressionV4 NonMaxSuppressionV5")
register(combined_suppression, "CombinedNonMaxSuppression")
define("[3] [?,?,4] []* -> [3] [3] [1,1,4]", "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2")
define("[3] [?,?,4] [] [2] -> [3] [3] [1,1,4]", "StatelessSampleDistortedBoundingBox")
define(
    "[n,?,?,?] [?,?,?,?] [?,5] [?,?,?] [] [] [] -> [n,@post_nms_topn,4] [n,@post_nms_topn]",
    "GenerateBoundingBoxProposals",
)
