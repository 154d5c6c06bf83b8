// The JSON readers, run natively. The host's own JSON has too few escapes to reach all of them.

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

static bool reads_as(const char *object, const char *expected) {
    char *text = harness_get_string(object, "a", NULL);
    bool same = text && expected ? strcmp(text, expected) == 0 : text == expected;
    free(text);
    return same;
}

static void escapes_are_resolved(void) {
    assert(reads_as("{\"a\":\"\"}", ""));
    assert(reads_as("{\"a\":\"\\\"\\\\\\/\\b\\f\\n\\r\\t\"}", "\"\\/\b\f\n\r\t"));
    assert(reads_as("{\"a\":\"\\u00411\\u00e9\\u20AC\\ud83d\\ude00 é\"}", "A1é€😀 é"));
    assert(reads_as("{\"a\":\"\\ud83d\\u0041\\ude00\\ud83d\"}", "\uFFFDA\uFFFD\uFFFD"));
    assert(reads_as("{\"\\u0061\":\"key\"}", "key"));
}

static void a_string_is_never_cut_at_a_nul(void) {
    const char *object = "{\"a\":\"x\\u0000y\"}";
    assert(reads_as(object, NULL));
    size_t length = 0;
    char *text = harness_get_string(object, "a", &length);
    assert(length == 3 && memcmp(text, "x\0y", 4) == 0);
    free(text);
    assert(reads_as("{\"a\\u0000b\":\"x\"}", NULL));
}

static void only_the_objects_own_members_are_found(void) {
    assert(reads_as(HARNESS_JSON({"b": {"a": "}"}, "c": ["a", {}], "d": "\\", "a" : "x"}), "x"));
    assert(reads_as(HARNESS_JSON({"b": {"a": "x"}, "aa": "x", "c": "a"}), NULL));
    assert(reads_as(HARNESS_JSON({"a": 1}), NULL));
    assert(reads_as("{}", NULL));
}

static void numbers_and_booleans_keep_to_their_type(void) {
    const char *object = HARNESS_JSON({
        "least": -9223372036854775808, "over": 9223372036854775808, "round": 2.5e1, "half": 0.5,
        "huge": 1e300, "text": "1", "yes": true, "no": false, "none": null
    });
    int64_t integer = 0;
    assert(harness_get_integer(object, "least", &integer) && integer == INT64_MIN);
    assert(harness_get_integer(object, "round", &integer) && integer == 25);
    const char *others[] = {"over", "half", "huge", "text", "yes", "none", "absent"};
    for (size_t index = 0; index < sizeof others / sizeof *others; index++) {
        assert(!harness_get_integer(object, others[index], &integer) && integer == 25);
    }
    double number = 0;
    assert(harness_get_number(object, "half", &number) && number == 0.5);
    assert(!harness_get_number(object, "none", &number) && number == 0.5);
    bool flag = false;
    assert(harness_get_boolean(object, "yes", &flag) && flag);
    assert(!harness_get_boolean(object, "text", &flag) && flag);
    assert(harness_get_boolean(object, "no", &flag) && !flag);
}

// The address sanitizer fails this if a reader passes the end.
static void a_text_that_is_cut_short_is_read_no_further(void) {
    const char *whole = "{\"b\":[{\"c\":\"\\\"\"}],\"a\":\"\\ud83d\\ude00\\n\",\"z\":1}";
    for (size_t length = 0; length < strlen(whole); length++) {
        char *cut = memcpy(calloc(length + 1, 1), whole, length);
        free(harness_get_string(cut, "a", NULL));
        assert(!harness_get_string(cut, "absent", NULL));
        free(cut);
    }
}

int main(void) {
    escapes_are_resolved();
    a_string_is_never_cut_at_a_nul();
    only_the_objects_own_members_are_found();
    numbers_and_booleans_keep_to_their_type();
    a_text_that_is_cut_short_is_read_no_further();
}
