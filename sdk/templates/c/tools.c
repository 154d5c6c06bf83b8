#include "harness.h"

static harness_result greet(const char *arguments) {
    const char *name = harness_get_string(arguments, "name", NULL);
    if (!name) return harness_error("Give a name with no NUL in it.");
    return harness_text("Hello, %s!", name);
}

const harness_tool harness_tools[] = {
    {
        .name = "greet",
        .description = "Greet someone by name.",
        .parameters = HARNESS_JSON({
            "type": "object",
            "properties": {"name": {"type": "string", "description": "Who to greet."}},
            "required": ["name"],
            "additionalProperties": false
        }),
        .read_only = true,
        .run = greet,
    },
    {0},
};
