/* SPDX-License-Identifier: MIT */
#include "collectors/amdgpu/table.h"

#define HEADER_SIZE 4

/* The revisions 1.N whose fields are at fixed offsets. An offset of 0 means that there is no such
 * field, and a size of 0 that it is not known. */
typedef struct Layout {
    unsigned content;
    size_t size, links; /* the kilobytes written directly follow the kilobytes read */
    uint16_t fields[N_GPU_FIELDS];
} Layout;

static const Layout layouts[] = {
    {3, 120, 0, {24, [FIELD_GFX_ACTIVITY] = 80, 84}},
    {4, 288, 104, {24, [FIELD_GFX_ACTIVITY] = 56, 60, 80, 88, 96}},
    {5, 360, 176, {88, [FIELD_GFX_ACTIVITY] = 120, 124, 144, 152, 160, 168, 172}},
    {6, 1664, 128, {16, 32, 36, 40, 44, 48, 52, 68, 72, 96, 104, 112, 120, 124}},
    {7, 0, 136, {24, 40, 44, 48, 52, 56, 60, 76, 80, 104, 112, 120, 128, 132}},
    {8, 0, 136, {24, 40, 44, 48, 52, 56, 60, 76, 80, 104, 112, 120, 128, 132}},
};

/* In revision 1.3, whose energy is 0 on some dies and has 32 bits on some models. */
#define TIMESTAMP_OFFSET 96

static bool is_wide(GpuField field) {
    return field == FIELD_ENERGY || (field >= FIELD_RECOVERIES && field <= FIELD_ROLLOVERS);
}

static uint64_t read_field(const uint8_t *data, bool wide) {
    uint64_t value;
    uint32_t narrow;

    if (wide) {
        memcpy(&value, data, sizeof(value));
        return value;
    }
    memcpy(&narrow, data, sizeof(narrow));
    return narrow == UINT32_MAX ? UNFILLED : narrow;
}

static int parse_fixed(const Layout *layout, const uint8_t *data, size_t size, GpuTable *ret) {
    if (layout->size != 0 ? size != layout->size : size < layout->links + sizeof(ret->kilobytes))
        return -EBADMSG;
    if (layout->links != 0)
        memcpy(ret->kilobytes, data + layout->links, sizeof(ret->kilobytes));
    for (GpuField field = 0; field < N_GPU_FIELDS; field++)
        if (layout->fields[field] != 0)
            ret->fields[field] = read_field(data + layout->fields[field], is_wide(field));
    ret->age = layout->content == 3 ? read_field(data + TIMESTAMP_OFFSET, true)
                                    : ret->fields[FIELD_ENERGY];
    return 0;
}

/* Revision 1.9 is a count, then records of a 64-bit tag and its values, without padding. */
#define SELF_DESCRIBING 9
#define ID_READ 29
#define TYPE_U32 4
#define TYPE_U64 6
#define TYPE_LAST 7
static const unsigned field_ids[N_GPU_FIELDS] = {7,  9,  10, 11, 12, 13, 14,
                                                 20, 21, 24, 25, 26, 27, 28};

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
        for (GpuField field = 0; n == 1 && field < N_GPU_FIELDS; field++)
            if (id == field_ids[field] && (type == TYPE_U32 || type == TYPE_U64))
                ret->fields[field] = read_field(data + offset, type == TYPE_U64);
        offset += length;
    }
    ret->age = ret->fields[FIELD_ENERGY];
    return count < 0 ? -EBADMSG : 0;
}

int gpu_table_parse(const uint8_t *data, size_t size, GpuTable *ret) {
    uint16_t stated_size;

    if (size < HEADER_SIZE)
        return -EBADMSG;
    memcpy(&stated_size, data, sizeof(stated_size));
    *ret = (GpuTable){data[2], data[3]};
    memset(ret->kilobytes, 0xff, sizeof(ret->kilobytes));
    memset(ret->fields, 0xff, sizeof(ret->fields));

    if (ret->format == 1 && ret->content == SELF_DESCRIBING)
        return parse_records(data, size, ret);

    FOREACH(layout, layouts, ELEMENTSOF(layouts))
        if (ret->format == 1 && ret->content == layout->content)
            return stated_size > size ? -EBADMSG : parse_fixed(layout, data, stated_size, ret);
    return -EOPNOTSUPP;
}
