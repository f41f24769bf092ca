/* SPDX-License-Identifier: MIT */
#include "collectors/amdgpu/table.h"

#define HEADER_SIZE 4

/* The revisions 1.N whose fields are at fixed offsets. A size of 0 means that it is not known. */
static const struct {
    unsigned content;
    size_t size, read_offset;
} layouts[] = {{4, 288, 104}, {5, 360, 176}, {6, 1664, 128}, {7, 0, 136}, {8, 0, 136}};

/* Revision 1.9 is a count, then records of a 64-bit tag and its values, without padding. */
#define SELF_DESCRIBING 9
#define ID_READ 29
#define TYPE_U64 6
#define TYPE_LAST 7

static int parse_records(const uint8_t *data, size_t size, GpuTable *ret) {
    size_t offset = HEADER_SIZE + sizeof(int32_t);
    int32_t count;
    uint64_t tag;

    if (size < offset)
        return -EBADMSG;
    memcpy(&count, data + HEADER_SIZE, sizeof(count));

    for (; count > 0; count--) {
        if (size - offset < sizeof(tag))
            return -EBADMSG;
        memcpy(&tag, data + offset, sizeof(tag));
        offset += sizeof(tag);

        size_t n = tag & 0x3ff, id = tag >> 10 & 0x3ff, type = tag >> 20 & 0xf;
        size_t length = n << (type / 2); /* unsigned and signed of 8, 16, 32 and 64 bits */
        if (type > TYPE_LAST || size - offset < length)
            return -EBADMSG;
        if ((id == ID_READ || id == ID_READ + 1) && type == TYPE_U64)
            memcpy(ret->kilobytes[id - ID_READ], data + offset,
                   MIN(length, sizeof(ret->kilobytes[0])));
        offset += length;
    }
    return count < 0 ? -EBADMSG : 0;
}

int gpu_table_parse(const uint8_t *data, size_t size, GpuTable *ret) {
    uint16_t stated_size;

    if (size < HEADER_SIZE)
        return -EBADMSG;
    memcpy(&stated_size, data, sizeof(stated_size));
    *ret = (GpuTable){data[2], data[3]};
    memset(ret->kilobytes, 0xff, sizeof(ret->kilobytes));

    if (ret->format == 1 && ret->content == SELF_DESCRIBING)
        return parse_records(data, size, ret);

    FOREACH(layout, layouts, ELEMENTSOF(layouts)) {
        if (ret->format != 1 || ret->content != layout->content)
            continue;
        /* In every layout, the kilobytes written directly follow the kilobytes read. */
        if (stated_size > size || (layout->size != 0 && stated_size != layout->size) ||
            stated_size < layout->read_offset + sizeof(ret->kilobytes))
            return -EBADMSG;
        memcpy(ret->kilobytes, data + layout->read_offset, sizeof(ret->kilobytes));
        return 0;
    }
    return -EOPNOTSUPP;
}
