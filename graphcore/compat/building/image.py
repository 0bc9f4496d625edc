"""The functions of `tf.image` that decode, resize and crop pictures, and pick among boxes."""

from collections.abc import Callable
from typing import Any

from graphcore import dtypes
from graphcore._core.building.op_functions import op_function
from graphcore._core.views.dtype import as_dtype
from graphcore._core.views.elements import Tensor
from graphcore._core.views.operand import Operand
from graphcore._core.views.tensor_shape import TensorShape
from graphcore.compat.building import arrays, math
from graphcore.compat.building.basics import identity
from graphcore.compat.building.op_calls import call, either, positional, scoped, to_tensor
from graphcore.compat.tensor_util import constant_value_as_shape

decode_bmp = positional("DecodeBmp")
decode_gif = positional("DecodeGif")
decode_jpeg = positional("DecodeJpeg")
decode_png = positional("DecodePng")
encode_jpeg = positional("EncodeJpeg")
encode_png = positional("EncodePng")
hsv_to_rgb = positional("HSVToRGB")
resize_area = positional("ResizeArea")
rgb_to_hsv = positional("RGBToHSV")


class ResizeMethod:
    AREA = "area"
    BICUBIC = "bicubic"
    BILINEAR = "bilinear"
    GAUSSIAN = "gaussian"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    MITCHELLCUBIC = "mitchellcubic"
    NEAREST_NEIGHBOR = "nearest"


# TensorFlow 1 numbers the methods in this order.
_RESIZE_OPS = {
    "bilinear": "ResizeBilinear",
    "nearest": "ResizeNearestNeighbor",
    "bicubic": "ResizeBicubic",
    "area": "ResizeArea",
}
_OTHER_KERNELS = ("gaussian", "lanczos3", "lanczos5", "mitchellcubic")
_ANTIALIASED_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"}
_LUMA_WEIGHTS = [0.2989, 0.5870, 0.1140]


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: object = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    with scoped(name, "decode_image", contents):
        is_direct = as_dtype(dtype) in (dtypes.uint8, dtypes.uint16, dtypes.float32)
        image = call(
            "DecodeImage",
            contents=contents,
            channels=channels,
            dtype=dtype if is_direct else dtypes.uint16,
            expand_animations=expand_animations,
        )
        return image if is_direct else convert_image_dtype(image, dtype)


def _resizer(op: str) -> Callable[..., Tensor]:
    def function(
        images: Any,
        size: Any,
        align_corners: bool = False,
        name: str | None = None,
        half_pixel_centers: bool = False,
    ) -> Tensor:
        attrs = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
        return call(op, images=images, size=size, name=name, **attrs)

    return function


resize_bicubic = _resizer("ResizeBicubic")
resize_bilinear = _resizer("ResizeBilinear")
resize_nearest_neighbor = _resizer("ResizeNearestNeighbor")


def resize(
    images: Any,
    size: Any,
    method: str | int = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
    *,
    align_corners: bool | None = None,
) -> Tensor:
    """Samples at the centres of pixels, as TensorFlow 2 does.

    A numbered `method` or `align_corners` asks for TensorFlow 1's function, which is `resize_images`.
    """
    if isinstance(method, int) or align_corners is not None:
        return resize_images(images, size, method, bool(align_corners), preserve_aspect_ratio, name)

    def resample(batch: Tensor, size: Tensor) -> Tensor:
        if method in _OTHER_KERNELS or (antialias and method in _ANTIALIASED_KERNELS):
            old_size = math.cast(arrays.shape(batch)[1:3], dtypes.float32)
            return call(
                "ScaleAndTranslate",
                images=batch,
                size=size,
                scale=math.cast(size, dtypes.float32) / old_size,
                translation=arrays.zeros([2]),
                kernel_type=_ANTIALIASED_KERNELS.get(method, method),
                antialias=antialias,
            )
        attrs = {} if method == "area" else {"half_pixel_centers": True}
        return call(_resize_op(method), images=batch, size=size, **attrs)

    return _resized(images, size, resample, preserve_aspect_ratio, name, skips_same_size=False)


def resize_images(
    images: Any,
    size: Any,
    method: str | int = "bilinear",
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Samples at the corners of pixels, as TensorFlow 1 does."""

    def resample(batch: Tensor, size: Tensor) -> Tensor:
        return call(_resize_op(method), images=batch, size=size, align_corners=align_corners)

    return _resized(images, size, resample, preserve_aspect_ratio, name, skips_same_size=True)


def _resize_op(method: str | int) -> str:
    ops = _RESIZE_OPS | dict(enumerate(_RESIZE_OPS.values()))
    if method not in ops:
        raise ValueError(f"There is no resize method {method!r}.")
    return ops[method]


def _resized(
    images: Any,
    size: Any,
    resample: Callable[[Tensor, Tensor], Tensor],
    preserves_ratio: bool,
    name: str | None,
    skips_same_size: bool,
) -> Tensor:
    with scoped(name, "resize", images, size):
        images = _images(images)
        batch = images if images.shape.rank == 4 else arrays.expand_dims(images, 0)
        size, old_size = to_tensor(size, "size", dtypes.int32), batch.shape[1:3]
        if not size.shape.is_compatible_with([2]):
            raise ValueError(f"The size is a height and a width, not a tensor of shape {size.shape}.")
        if preserves_ratio:
            sizes = old_size.as_list() if old_size.is_fully_defined() else arrays.shape(batch)[1:3]
            old = math.cast(sizes, dtypes.float32)
            factor = math.reduce_min(math.cast(size, dtypes.float32) / old)
            size = math.cast(math.round(factor * old), dtypes.int32)
        new_size = _known_size(size) if preserves_ratio else constant_value_as_shape(size)
        if not (skips_same_size and old_size.is_fully_defined() and old_size == new_size):
            batch = resample(batch, size)
            batch.set_shape([None, *new_size.as_list(), None])
        return batch if images.shape.rank == 4 else arrays.squeeze(batch, [0])


def _known_size(size: Tensor) -> TensorShape:
    from graphcore.compat.session_steps import Step

    step = Step({}, {})
    try:
        step.run(size.op)
        return TensorShape(step.value_of(size).tolist())
    except NotImplementedError:
        return TensorShape([None, None])


def _images(value: Any) -> Tensor:
    images = to_tensor(value, "images")
    if images.shape.rank not in (3, 4):
        raise ValueError(f"Expected an image or a batch of images, not a tensor of shape {images.shape}.")
    return images


def _size_along(images: Tensor, axis: int) -> Any:
    size = images.shape.as_list()[axis]
    return arrays.shape(images)[axis] if size is None else size


def convert_image_dtype(image: Any, dtype: object, saturate: bool = False, name: str | None = None) -> Tensor:
    """Integers span their dtype's range, and floats lie between 0 and 1."""
    image, wanted = to_tensor(image, "image"), as_dtype(dtype)
    have, cast = image.dtype.base_dtype, math.saturate_cast if saturate else math.cast
    for one in (have, wanted):
        if not (one.is_floating or one.is_integer):
            raise AttributeError(f"An image has floats or integers, not {one.name}.")
    if have == wanted:
        return identity(image, name)
    with scoped(name, "convert_image", image) as scope:
        if have.is_floating and wanted.is_floating:
            return math.cast(image, wanted, scope)
        if have.is_floating:
            return cast(math.multiply(image, wanted.max + 0.5), wanted, scope)
        if wanted.is_floating:
            return call("Mul", x=math.cast(image, wanted), y=1.0 / have.max, name=scope)
        if have.max > wanted.max:
            return cast(math.floordiv(image, (have.max + 1) // (wanted.max + 1)), wanted, scope)
        return call("Mul", x=cast(image, wanted), y=(wanted.max + 1) // (have.max + 1), name=scope)


def per_image_standardization(image: Any) -> Tensor:
    with scoped(None, "per_image_standardization", image) as scope:
        image, axes = math.cast(image, dtypes.float32), [-1, -2, -3]
        count = math.cast(math.reduce_prod(arrays.shape(image)[-3:]), dtypes.float32)
        spread = math.maximum(math.reduce_std(image, axes, True), math.rsqrt(count))
        return math.truediv(image - math.reduce_mean(image, axes, True), spread, scope)


def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    with scoped(name, "rgb_to_grayscale", images) as scope:
        images = to_tensor(images, "images")
        images.shape[-1:].assert_is_compatible_with([3])
        gray = math.reduce_sum(convert_image_dtype(images, dtypes.float32) * _LUMA_WEIGHTS, -1, True)
        return convert_image_dtype(gray, images.dtype, name=scope)


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    with scoped(name, "grayscale_to_rgb", images) as scope:
        images = to_tensor(images, "images")
        images.shape[-1:].assert_is_compatible_with([1])
        return arrays.concat([images] * 3, -1, scope)


def flip_left_right(image: Any) -> Tensor:
    with scoped(None, "flip_left_right", image):
        return call("ReverseV2", tensor=_images(image), axis=[-2])


def flip_up_down(image: Any) -> Tensor:
    with scoped(None, "flip_up_down", image):
        return call("ReverseV2", tensor=_images(image), axis=[-3])


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    with scoped(None, "crop_to_bounding_box", image):
        image = _images(image)
        for axis, offset, size in ((-3, offset_height, target_height), (-2, offset_width, target_width)):
            _require_inside(image, axis, offset, size)
        batch = [0] * (image.shape.rank == 4)
        begin = arrays.stack([*batch, offset_height, offset_width, 0])
        size = [*(-1 for _ in batch), target_height, target_width, -1]
        cropped = call("Slice", input=image, begin=begin, size=arrays.stack(size))
        return _with_size(cropped, image, target_height, target_width)


def _require_inside(image: Tensor, axis: int, offset: Any, size: Any) -> None:
    """What is not known until the graph runs gets its least valid value."""
    offset, size = 0 if isinstance(offset, Operand) else offset, 1 if isinstance(size, Operand) else size
    whole = image.shape.as_list()[axis]
    if offset < 0 or size <= 0 or (whole is not None and offset + size > whole):
        raise ValueError(f"An image of shape {image.shape} has no box of size {size} at offset {offset}.")


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    with scoped(None, "pad_to_bounding_box", image):
        image = _images(image)
        rows = [offset_height, target_height - offset_height - _size_along(image, -3)]
        columns = [offset_width, target_width - offset_width - _size_along(image, -2)]
        if any(not isinstance(size, Operand) and size < 0 for size in rows + columns):
            raise ValueError(f"An image of shape {image.shape} does not fit into that box at that offset.")
        paddings = [[0, 0]] * (image.shape.rank == 4) + [rows, columns, [0, 0]]
        return _with_size(arrays.pad(image, arrays.stack(paddings)), image, target_height, target_width)


def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    with scoped(None, "resize_image_with_crop_or_pad", image):
        image = _images(image)
        targets = target_height, target_width
        excess = [_size_along(image, axis) - target for axis, target in zip((-3, -2), targets, strict=True)]
        kept = [target - _positive_part(-more) for target, more in zip(targets, excess, strict=True)]
        top, left = (_positive_part(more // 2) for more in excess)
        cropped = crop_to_bounding_box(image, top, left, *kept)
        top, left = (_positive_part(-more // 2) for more in excess)
        return pad_to_bounding_box(cropped, top, left, *targets)


resize_image_with_crop_or_pad = resize_with_crop_or_pad


def central_crop(image: Any, central_fraction: float) -> Tensor:
    if not 0 < central_fraction <= 1:
        raise ValueError(f"The fraction lies above 0 and at most at 1, unlike {central_fraction}.")
    with scoped(None, "central_crop", image):
        image = _images(image)

        def margin(size: Any) -> Any:
            if isinstance(size, int):
                return int((size - size * central_fraction) / 2)
            exact = math.cast(size, dtypes.float64)
            return math.cast((exact - exact * central_fraction) / 2, dtypes.int32)

        height, width = _size_along(image, -3), _size_along(image, -2)
        top, left = margin(height), margin(width)
        return crop_to_bounding_box(image, top, left, height - top * 2, width - left * 2)


def _positive_part(size: Any) -> Any:
    return math.maximum(size, 0) if isinstance(size, Operand) else max(size, 0)


def _with_size(image: Tensor, original: Tensor, height: Any, width: Any) -> Tensor:
    known = [None if isinstance(size, Operand) else size for size in (height, width)]
    image.set_shape([*original.shape.as_list()[:-3], *known, original.shape.as_list()[-1]])
    return image


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any = None,
    crop_size: Any = None,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
    box_ind: Any = None,
) -> Tensor:
    inputs = {"image": image, "boxes": boxes, "box_ind": either(box_indices, box_ind), "crop_size": crop_size}
    return call("CropAndResize", **inputs, method=method, extrapolation_value=extrapolation_value, name=name)


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = float("-inf"),
    name: str | None = None,
) -> Tensor:
    with scoped(name, "non_max_suppression", boxes, scores):
        limits = _thresholds(iou_threshold, score_threshold)
        return call(
            "NonMaxSuppressionV3", boxes=boxes, scores=scores, max_output_size=max_output_size, **limits
        )


def combined_non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = float("-inf"),
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Any:
    """Returns a named tuple of boxes, scores, classes and the number of valid detections."""
    with scoped(name, "combined_non_max_suppression", boxes, scores):
        return op_function("CombinedNonMaxSuppression")(
            **_thresholds(iou_threshold, score_threshold),
            boxes=boxes,
            scores=scores,
            max_output_size_per_class=max_output_size_per_class,
            max_total_size=to_tensor(max_total_size),
            pad_per_class=pad_per_class,
            clip_boxes=clip_boxes,
        )


def _thresholds(iou_threshold: Any, score_threshold: Any) -> dict[str, Any]:
    given = {"iou_threshold": iou_threshold, "score_threshold": score_threshold}
    return {name: to_tensor(value, name, dtypes.float32) for name, value in given.items()}
