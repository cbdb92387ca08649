#include "counter/sizes.hpp"

#include <algorithm>

#include "counter/accounts.hpp"

namespace gpuguard::counter {
namespace {

constexpr unsigned layered_array = 0x01;
constexpr unsigned cubemap_array = 0x04;
constexpr unsigned sparse_array = 0x40;
constexpr unsigned deferred_array = 0x80;

struct Element {
  Bytes bytes;
  Bytes side = 1;  // in texels: compressed formats store squares
};

// `format` is a CUarray_format.
Element element_of(unsigned format, Bytes channels) {
  if (format == 0x01 || format == 0x08) return {channels};
  if (format == 0x02 || format == 0x09 || format == 0x10) return {2 * channels};
  if (format == 0x03 || format == 0x0a || format == 0x20) return {4 * channels};
  if (format >= 0xc0 && format <= 0xcb) return {(format - 0xc0) / 3 % 2 ? 2 * channels : channels};
  if (format == 0x91 || format == 0x92 || format == 0x97 || format == 0x98) return {8, 4};
  if (format >= 0x93 && format <= 0x9e) return {16, 4};
  return {4};  // packed and video formats, which have from 1.5 to 8 bytes a texel
}

// A tile is as small a power of two as covers the extent, within limits.
Bytes tiled(Bytes extent, Bytes least, Bytes most) {
  Bytes tile = least;
  while (tile < extent && tile < most) tile *= 2;
  return round_up(extent, tile);
}

}  // namespace

// The driver hands out pages of 2 MiB, and packs as many small allocations into one as fit.
Bytes size_of_allocation(Bytes asked) {
  constexpr Bytes page = 2 * mebibyte;
  if (asked == 0 || asked > page / 2) return round_up(asked, page);
  return page / (page / round_up(asked, 512));
}

Bytes size_of_array(const ArrayShape& shape, unsigned levels) {
  // These get their memory from cuMemCreate.
  if (shape.flags & (sparse_array | deferred_array)) return 0;
  const Element element = element_of(shape.format, std::min(shape.channels, 4U));
  const bool has_layers = shape.flags & (layered_array | cubemap_array);
  const auto at_level = [](size_t extent, unsigned level) {
    return std::max<Bytes>(bounded(extent) >> level, 1);
  };
  Bytes bytes = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, 32U); ++level) {
    const Bytes columns = round_up(at_level(shape.width, level), element.side) / element.side;
    const Bytes rows = round_up(at_level(shape.height, level), element.side) / element.side;
    const Bytes depth = at_level(shape.depth, has_layers ? 0 : level);
    const bool is_volume = !has_layers && depth > 1;
    const Bytes slice =
        product(round_up(columns * element.bytes, 64), tiled(rows, 8, is_volume ? 8 : 128));
    bytes += product(slice, is_volume ? tiled(depth, 1, 16) : depth);
  }
  return size_of_allocation(bounded(bytes));
}

}  // namespace gpuguard::counter
