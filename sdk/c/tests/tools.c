// Tools that use all of the SDK. tests/e2e/authoring.rs builds and calls them.

#include <inttypes.h>
#include <string.h>

#include "harness.h"

static harness_result typed(const char *arguments) {
    int64_t count = 1;
    bool exact = false;
    harness_get_integer(arguments, "count", &count);
    harness_get_boolean(arguments, "exact", &exact);
    if (count < 0) return harness_error("%" PRId64 " is too few.", count);
    return harness_text("%" PRId64 " %s", count, exact ? "exactly" : "or so");
}

static harness_result settings(const char *arguments) {
    (void)arguments;
    const char *json = harness_settings();
    return harness_part("application/json", json, strlen(json));
}

const harness_tool harness_tools[] = {
    {
        .name = "typed",
        .description = "Show the arguments.",
        .parameters = HARNESS_JSON({"type": "object"}),
        .opt_in = true,
        .run = typed,
    },
    {.name = "settings", .description = "Give the settings.", .run = settings},
    {0},
};
