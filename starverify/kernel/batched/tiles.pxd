# The hot loop. A tile adds to each of up to six rows j of a batch
#
#     sum(weights[tile.targets[j].offset + entry.offset] * batch[entry.row] for entry in entries)
#
# with all twelve sums in registers. A convolution's tile is some channels at one pixel, and its
# offsets point into the filters, so that no matrix is ever unrolled.
from starverify.kernel.batched.vectors cimport *

cdef extern from *:
    """
    typedef struct { int row, offset; } starverify_entry;
    typedef struct { int height, first, last; starverify_entry targets[6]; } starverify_tile;

    #define STARVERIFY_TILE(height, Number, Vector) case height: { \
        Vector sums[height][2]; \
        const Number *factors[height]; \
        for (int j = 0; j < height; j++) { \
            Vector *target = batch + 2 * (size_t)tile->targets[j].row; \
            sums[j][0] = target[0], sums[j][1] = target[1]; \
            factors[j] = weights + tile->targets[j].offset; \
        } \
        const starverify_entry *entry = entries + tile->first, *end = entries + tile->last; \
        for (; entry < end; entry++) { \
            Vector *source = batch + 2 * (size_t)entry->row, front = source[0], back = source[1]; \
            for (int j = 0; j < height; j++) { \
                Number factor = factors[j][entry->offset]; \
                sums[j][0] += factor * front, sums[j][1] += factor * back; \
            } \
        } \
        for (int j = 0; j < height; j++) { \
            Vector *target = batch + 2 * (size_t)tile->targets[j].row; \
            target[0] = sums[j][0], target[1] = sums[j][1]; \
        } \
    } break;

    #define STARVERIFY_TILES(name, Number, Vector) static STARVERIFY_TILED void name( \
        Vector *batch, const Number *weights, const starverify_entry *entries, \
        const starverify_tile *tile, const starverify_tile *last \
    ) { \
        for (; tile < last; tile++) switch (tile->height) { \
            STARVERIFY_TILE(1, Number, Vector) STARVERIFY_TILE(2, Number, Vector) \
            STARVERIFY_TILE(3, Number, Vector) STARVERIFY_TILE(4, Number, Vector) \
            STARVERIFY_TILE(5, Number, Vector) STARVERIFY_TILE(6, Number, Vector) \
        } \
    }
    STARVERIFY_TILES(starverify_float_tiles, float, starverify_floats)
    STARVERIFY_TILES(starverify_double_tiles, double, starverify_half)
    """
    ctypedef struct Entry "starverify_entry":
        int row, offset
    ctypedef struct Tile "starverify_tile":
        int height, first, last
        Entry[6] targets
    void add_float_tiles "starverify_float_tiles"(
        Floats* batch, float* weights, Entry* entries, Tile* first, Tile* last
    ) noexcept
    void add_double_tiles "starverify_double_tiles"(
        Half* batch, double* weights, Entry* entries, Tile* first, Tile* last
    ) noexcept

cdef enum:
    TALLEST = 6
