// The `provider` export and the `settings` import of wit/, in the component model's canonical ABI:
// a string or a list is a pointer and a length, and a record is a struct.

#include <string.h>

#include "allocate.h"
#include "harness.h"

#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(interface, name) __attribute__((import_module(interface), import_name(name)))

typedef struct {
    const void *items;
    size_t count;
} wit_list;

typedef struct {
    wit_list name, description, parameters, hints;
} wit_tool;

typedef struct {
    wit_list media_type, data;
} wit_part;

typedef struct {
    uint8_t is_error;
    wit_list parts_or_message;
} wit_result;

static const char NO_PARAMETERS[] =
    HARNESS_JSON({"type": "object", "properties": {}, "additionalProperties": false});

static wit_list to_wit(const char *text) {
    return (wit_list){text, text ? strlen(text) : 0};
}

static const char *from_wit(const void *bytes, size_t length) {
    return memcpy(allocate(length + 1, 1), bytes, length);
}

// The host puts what it passes in memory from here. malloc aligns it for any WIT type.
EXPORT("cabi_realloc")
void *cabi_realloc(void *old, size_t old_size, size_t alignment, size_t size) {
    (void)alignment;
    void *memory = realloc(old_size ? old : NULL, size ? size : 1);
    if (!memory) abort();
    return memory;
}

EXPORT("harness:tools/provider@1.0.0#list-tools")
const wit_list *harness_export_list_tools(void) {
    size_t count = 0;
    while (harness_tools[count].name) count++;
    wit_tool *tools = allocate(count, sizeof *tools);
    for (size_t index = 0; index < count; index++) {
        const harness_tool *tool = &harness_tools[index];
        wit_list *hints = allocate(2, sizeof *hints);
        size_t hint_count = 0;
        if (tool->read_only) hints[hint_count++] = to_wit("read-only");
        if (tool->opt_in) hints[hint_count++] = to_wit("opt-in");
        tools[index] = (wit_tool){
            .name = to_wit(tool->name),
            .description = to_wit(tool->description),
            .parameters = to_wit(tool->parameters ? tool->parameters : NO_PARAMETERS),
            .hints = {hints, hint_count},
        };
    }
    static wit_list list;
    list = (wit_list){tools, count};
    return &list;
}

static harness_result run(const char *name, const char *arguments) {
    for (const harness_tool *tool = harness_tools; tool->name; tool++) {
        if (strcmp(tool->name, name) == 0) return tool->run(arguments);
    }
    return harness_error("This package has no tool named %s.", name);
}

EXPORT("harness:tools/provider@1.0.0#call")
const wit_result *harness_export_call(const char *name, size_t name_length, const char *arguments,
                                      size_t arguments_length) {
    harness_result result = run(from_wit(name, name_length), from_wit(arguments, arguments_length));
    wit_list data = {result.data, result.length};
    static wit_part part;
    static wit_result answer;
    part = (wit_part){to_wit(result.media_type), data};
    answer = result.media_type ? (wit_result){false, {&part, 1}} : (wit_result){true, data};
    return &answer;
}

IMPORT("harness:tools/context@1.0.0", "settings") void harness_import_settings(wit_list *json);

const char *harness_settings(void) {
    wit_list json;
    harness_import_settings(&json);
    return from_wit(json.items, json.count);
}
