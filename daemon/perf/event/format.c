/* SPDX-License-Identifier: MIT */
#include "perf/event/format.h"

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static FieldShape shape_of(const char *type, bool is_array, unsigned size) {
    bool has_characters = in_list((const char *const[]){"char", "const char", NULL}, type);

    if (startswith(type, "__data_loc "))
        return endswith(type, "char[]") && !strstr(type, "signed") ? SHAPE_DYNAMIC_TEXT
                                                                   : SHAPE_OTHER;
    if (startswith(type, "__rel_loc "))
        return endswith(type, "char[]") && !strstr(type, "signed") ? SHAPE_RELATIVE_TEXT
                                                                   : SHAPE_OTHER;
    if (is_array)
        return has_characters && size > 0 ? SHAPE_TEXT : SHAPE_OTHER;
    if (size != 1 && size != 2 && size != 4 && size != 8)
        return SHAPE_OTHER;
    return strchr(type, '*') ? SHAPE_ADDRESS : SHAPE_INTEGER;
}

static int parse_attribute(const char *line, const char *key, uint16_t *ret) {
    const char *found = strstr(line, key);
    unsigned long value = found ? strtoul(found + strlen(key), NULL, 10) : ULONG_MAX;

    *ret = (uint16_t)value;
    return value > UINT16_MAX ? -EBADMSG : 0;
}

/* TYPE NAME[N]; offset:N; size:N; signed:N; */
static int add_field(RecordFormat *format, char *line) {
    char *declaration = trim(strsep(&line, ";"));
    bool is_array = endswith(declaration, "]") && strchr(declaration, '[');
    char *end = is_array ? strrchr(declaration, '[') : strchr(declaration, '\0'), *name = end;
    uint16_t is_signed;

    while (name > declaration && is_name_character(name[-1]))
        name--;
    if (!line || name == end || format->n_fields == RECORD_FIELDS_MAX)
        return -EBADMSG;

    RecordField *field = APPEND(format->fields, format->n_fields);
    if (!field || !(field->name = strndup(name, (size_t)(end - name))))
        return -ENOMEM;
    *name = '\0';
    if (set_text(&field->type, trim(declaration)) < 0)
        return -ENOMEM;
    if (parse_attribute(line, "offset:", &field->offset) < 0 ||
        parse_attribute(line, "size:", &field->size) < 0 ||
        parse_attribute(line, "signed:", &is_signed) < 0)
        return -EBADMSG;
    field->is_signed = is_signed;
    field->shape = shape_of(field->type, is_array, field->size);
    return 0;
}

/* Cuts off one argument of a C call, as strsep() would. A bracket that was not opened ends the last
 * of them. */
static char *next_argument(char **cursor) {
    char *start = *cursor, *p = start;
    bool quoted = false;
    size_t depth = 0;

    for (; p && *p && (quoted || depth > 0 || !strchr(",)}", *p)); p++) {
        if (quoted && *p == '\\' && p[1])
            p++;
        else if (*p == '"')
            quoted = !quoted;
        else if (!quoted && strchr("({", *p))
            depth++;
        else if (!quoted && strchr(")}", *p))
            depth--;
    }
    if (!p)
        return NULL;
    *cursor = *p == ',' ? p + 1 : NULL;
    *p = '\0';
    return trim(start);
}

/* The field that an argument is, with nothing but casts and parentheses around it. */
static RecordField *field_in(const RecordFormat *format, const char *argument) {
    const char *name = strstr(argument, "REC->");
    size_t length = 0;

    for (const char *p = argument; name && p < name; p++)
        if (!is_name_character(*p) && !strchr("()*& ", *p))
            return NULL;
    if (!name || (argument != name && !strchr("(&", *argument)))
        return NULL;
    name += strlen("REC->");
    while (is_name_character(name[length]))
        length++;
    FOREACH(field, format->fields,
            name[length + strspn(name + length, ") ")] ? 0 : format->n_fields)
        if (strlen(field->name) == length && memcmp(field->name, name, length) == 0)
            return field;
    return NULL;
}

/* Takes N, or N << M, with any parentheses. What else the kernel leaves there has no value here. */
static bool parse_constant(const char *text, uint64_t *ret) {
    char *end;

    text += strspn(text, "( ");
    *ret = strtoull(text, &end, 0);
    if (end == text)
        return false;
    end += strspn(end, "uUlL) ");
    if (startswith(end, "<<")) {
        text = end + 2 + strspn(end + 2, "( ");
        unsigned long shift = strtoul(text, &end, 0);
        if (end == text || shift >= 64)
            return false;
        *ret <<= shift;
    }
    return !end[strspn(end, "uUlL) ")];
}

/* Each entry is { VALUE, "NAME" }. */
static int add_names(RecordField *field, char *entries) {
    for (char *entry; (entry = next_argument(&entries));) {
        char *parts = *entry == '{' ? entry + 1 : NULL;
        const char *constant = next_argument(&parts), *name = next_argument(&parts);
        uint64_t value;

        if (!name || name[0] != '"' || !parse_constant(constant, &value))
            continue;

        AUTO_FREE char *copy = strndup(name + 1, strcspn(name + 1, "\""));
        ValueName *slot = copy ? APPEND(field->names, field->n_names) : NULL;
        if (!slot)
            return -ENOMEM;
        *slot = (ValueName){value, TAKE_PTR(copy)};
    }
    return 0;
}

static int take_names(const RecordFormat *format, char *argument) {
    char *flags = strstr(argument, "__print_flags"),
         *symbols = strstr(argument, "__print_symbolic");
    char *call = symbols ? symbols : flags, *rest = call ? strchr(call, '(') : NULL;

    if (!rest)
        return 0;
    rest++;
    RecordField *field = field_in(format, next_argument(&rest));
    if (!field || field->n_names > 0)
        return 0;
    field->names_bits = !symbols;
    return add_names(field, rest);
}

/* Returns what follows the flags of the next conversion, and of each * in it, or NULL. */
static const char *next_conversion(const char *text) {
    if (text && *text != '*') {
        while ((text = strchr(text, '%')) && text[1] == '%')
            text += 2;
    }
    return text ? text + 1 + strspn(text + 1, "-+ #0123456789.") : NULL;
}

static void take_conversion(RecordField *field, const char *conversion) {
    if (!field || !conversion || *conversion != 'p')
        return;
    if ((startswith(conversion, "pI4") && field->size == 4) ||
        (startswith(conversion, "pI6") && field->size == 16))
        field->shape = SHAPE_IP_ADDRESS;
    else if (field->shape == SHAPE_INTEGER)
        field->shape = SHAPE_ADDRESS;
}

/* How the kernel prints a field is all that tells what its values mean. */
static int parse_printing(const RecordFormat *format, char *arguments) {
    const char *conversion = next_argument(&arguments);
    int r = 0;

    for (char *argument; r >= 0 && (argument = next_argument(&arguments));) {
        conversion = next_conversion(conversion);
        take_conversion(field_in(format, argument), conversion);
        r = take_names(format, argument);
    }
    return r;
}

int record_format_parse(const char *text, RecordFormat *format) {
    AUTO_FREE char *copy = strdup(text);
    int r = copy ? 0 : -ENOMEM;

    for (char *rest = copy; r >= 0 && rest;) {
        if (startswith(rest, "print fmt:"))
            return format->n_fields > 0 ? parse_printing(format, rest + strlen("print fmt:"))
                                        : -EBADMSG;

        char *line = trim(strsep(&rest, "\n"));
        if (startswith(line, "ID:"))
            r = parse_u64(trim(line + strlen("ID:")), &format->id) < 0 ? -EBADMSG : 0;
        else if (startswith(line, "field:"))
            r = add_field(format, line + strlen("field:"));
    }
    return r < 0 ? r : -EBADMSG;
}

void record_format_done(RecordFormat *format) {
    FOREACH(field, format->fields, format->n_fields) {
        FOREACH(name, field->names, field->n_names)
            free(name->name);
        free(field->names);
        free(field->name);
        free(field->type);
    }
    free(format->fields);
    *format = (RecordFormat){0};
}

const RecordField *record_format_find(const RecordFormat *format, const char *name) {
    FOREACH(field, format->fields, format->n_fields)
        if (streq(field->name, name))
            return field;
    return NULL;
}

void record_format_list(const RecordFormat *format, Buffer *out) {
    size_t start = out->length;

    FOREACH(field, format->fields, format->n_fields)
        if (record_field_is_own(field))
            buffer_printf(out, "%s%s", out->length > start ? ", " : "", field->name);
    if (out->length == start)
        buffer_puts(out, "none");
}
