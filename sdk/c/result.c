// What a tool returns.

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "allocate.h"
#include "harness.h"

static harness_result formatted(const char *media_type, const char *format, va_list values) {
    va_list counted;
    va_copy(counted, values);
    int length = vsnprintf(NULL, 0, format, counted);
    va_end(counted);
    if (length < 0) return harness_error("The tool could not format its result.");
    char *text = allocate((size_t)length + 1, 1);
    vsnprintf(text, (size_t)length + 1, format, values);
    return (harness_result){media_type, text, (size_t)length};
}

harness_result harness_text(const char *format, ...) {
    va_list values;
    va_start(values, format);
    harness_result result = formatted("text/plain", format, values);
    va_end(values);
    return result;
}

harness_result harness_error(const char *format, ...) {
    va_list values;
    va_start(values, format);
    harness_result result = formatted(NULL, format, values);
    va_end(values);
    return result;
}

harness_result harness_part(const char *media_type, const void *data, size_t length) {
    char *type = strcpy(allocate(strlen(media_type) + 1, 1), media_type);
    return (harness_result){type, memcpy(allocate(length, 1), data, length), length};
}
