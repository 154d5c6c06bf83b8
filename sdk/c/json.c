// Reads the members of a JSON object. The host wrote that JSON, so it is not validated here; but
// nothing reads past the end of a text that is malformed.

#include <errno.h>
#include <string.h>

#include "allocate.h"
#include "harness.h"

#define SPACE " \t\r\n"

static const char *skip_space(const char *at) {
    return at + strspn(at, SPACE);
}

// From an opening quote to just after the closing one.
static const char *skip_string(const char *at) {
    for (at++; *at && *at != '"'; at++) {
        if (*at == '\\' && at[1]) at++;
    }
    return *at ? at + 1 : at;
}

// From the start of a member's value to the comma or brace after it.
static const char *skip_value(const char *at) {
    size_t depth = 0;
    while (*at && (depth > 0 || !strchr(",}]", *at))) {
        if (*at == '{' || *at == '[') depth++;
        if (*at == '}' || *at == ']') depth--;
        at = *at == '"' ? skip_string(at) : at + 1;
    }
    return at;
}

// Reads `\uXXXX`, if that is what stands at `at`.
static bool read_code_unit(const char *at, uint32_t *unit) {
    if (strncmp(at, "\\u", 2) != 0) return false;
    char digits[5] = {0};
    strncpy(digits, at + 2, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4) return false;
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    return true;
}

// Reads the escape at `*at`, or the two that make a surrogate pair, and moves past.
static uint32_t read_escape(const char **at) {
    uint32_t first, second;
    if (!read_code_unit(*at, &first)) {
        char letter = (*at)[1];
        *at += 2;
        switch (letter) {
        case 'b': return '\b';
        case 'f': return '\f';
        case 'n': return '\n';
        case 'r': return '\r';
        case 't': return '\t';
        default: return (unsigned char)letter;
        }
    }
    *at += 6;
    if (first < 0xD800 || first > 0xDFFF) return first;
    bool is_pair =
        first < 0xDC00 && read_code_unit(*at, &second) && second >= 0xDC00 && second <= 0xDFFF;
    if (!is_pair) return 0xFFFD;
    *at += 6;
    return 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00);
}

// Returns the end of what it wrote.
static char *write_utf8(char *out, uint32_t point) {
    static const uint32_t LEADS[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(LEADS[more] | point >> (6 * more));
    while (more-- > 0) *out++ = (char)(0x80 | (point >> (6 * more) & 0x3F));
    return out;
}

// `at` is the opening quote.
static char *read_string(const char *at, size_t *length) {
    // No escape is shorter than what it stands for, and the quote leaves room for the NUL.
    char *text = allocate((size_t)(skip_string(at) - at), 1), *out = text;
    for (at++; *at && *at != '"';) {
        if (*at == '\\' && at[1]) {
            out = write_utf8(out, read_escape(&at));
        } else {
            *out++ = *at++;
        }
    }
    *length = (size_t)(out - text);
    return text;
}

// The start of the member's value, or an empty text.
static const char *find(const char *object, const char *key) {
    const char *at = skip_space(object);
    while (*at == '{' || *at == ',') {
        at = skip_space(at + 1);
        if (*at != '"') break;
        size_t length;
        char *name = read_string(at, &length);
        bool is_wanted = length == strlen(key) && strcmp(name, key) == 0;
        free(name);
        at = skip_space(skip_string(at));
        if (*at != ':') break;
        at = skip_space(at + 1);
        if (is_wanted) return at;
        at = skip_value(at);
    }
    return "";
}

char *harness_get_string(const char *object, const char *key, size_t *length) {
    const char *at = find(object, key);
    if (*at != '"') return NULL;
    size_t whole_length;
    char *text = read_string(at, &whole_length);
    if (length) {
        *length = whole_length;
    } else if (strlen(text) != whole_length) {
        free(text);
        return NULL;
    }
    return text;
}

bool harness_get_number(const char *object, const char *key, double *value) {
    const char *at = find(object, key);
    char *end;
    double number = strtod(at, &end);
    if (end != at) *value = number;
    return end != at;
}

bool harness_get_integer(const char *object, const char *key, int64_t *value) {
    const char *at = find(object, key);
    char *end;
    errno = 0;
    int64_t integer = strtoll(at, &end, 10);
    if (end == at || errno == ERANGE) return false;
    // To JSON Schema, 2.0 and 2e3 are integers too. From 2^53 on, a double may have been rounded.
    if (*end == '.' || *end == 'e' || *end == 'E') {
        double number = strtod(at, NULL);
        if (number <= -0x1p53 || number >= 0x1p53) return false;
        integer = (int64_t)number;
        if ((double)integer != number) return false;
    }
    *value = integer;
    return true;
}

bool harness_get_boolean(const char *object, const char *key, bool *value) {
    const char *at = find(object, key);
    if (*at != 't' && *at != 'f') return false;
    *value = *at == 't';
    return true;
}
