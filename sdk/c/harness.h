// Write `harness` tools as C functions.
//
// Each call runs in a fresh instance, so nothing that these functions return needs to be freed.
// All text is UTF-8.

#ifndef HARNESS_H
#define HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Made by harness_text, harness_part or harness_error.
typedef struct {
    const char *media_type; // NULL for an error.
    const void *data;
    size_t length;
} harness_result;

typedef struct {
    const char *name;
    // Tells the model what the tool does.
    const char *description;
    // A JSON Schema of an object. With NULL the tool takes no arguments.
    const char *parameters;
    // May run beside other read-only calls, and gets no right to write.
    bool read_only;
    // Offered to the model only when the user asks for it.
    bool opt_in;
    // `arguments` is a JSON object that fits `parameters`.
    harness_result (*run)(const char *arguments);
} harness_tool;

// The package defines this table, and ends it with `{0}`.
extern const harness_tool harness_tools[];

// Makes a string of JSON that is written without quotes around it.
#define HARNESS_JSON(...) #__VA_ARGS__

// A text result, formatted as by printf.
__attribute__((format(printf, 1, 2))) harness_result harness_text(const char *format, ...);

// A message for the model, formatted as by printf: say what went wrong and what to do next.
__attribute__((format(printf, 1, 2))) harness_result harness_error(const char *format, ...);

// A result such as "application/json" or "image/png". Both arguments are copied.
harness_result harness_part(const char *media_type, const void *data, size_t length);

// The settings that the user gave this package, with the manifest's defaults, as a JSON object.
const char *harness_settings(void);

// The functions below read the member `key` of a well-formed JSON object, such as the arguments or
// the settings. They give NULL or false, and leave their last argument as it was, if the member is
// absent or of another type.

// The string with its escapes resolved; a lone surrogate becomes U+FFFD. `length` may be NULL, but
// then a string that holds U+0000 gives NULL, since it would look shorter than it is.
char *harness_get_string(const char *object, const char *key, size_t *length);

// Also false if the number has a fraction or does not fit.
bool harness_get_integer(const char *object, const char *key, int64_t *value);

bool harness_get_number(const char *object, const char *key, double *value);

bool harness_get_boolean(const char *object, const char *key, bool *value);

#endif
