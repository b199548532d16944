/* SPDX-License-Identifier: MIT */
#include "store/recording_field.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

#define MAX_COUNT 1e24

void pj_field_refuse(struct pj_field_reader *reader, const char *key)
{
    if (reader->err == 0)
        reader->err = PJ_FAIL(reader->error, -EINVAL, "\"%s\" is missing or wrong", key);
}

void pj_field_check_memory(struct pj_field_reader *reader, bool has_memory)
{
    if (reader->err == 0 && !has_memory)
        reader->err = PJ_NO_MEMORY(reader->error);
}

uint64_t pj_field_to_integer(struct pj_field_reader *reader, const json_t *value, const char *key,
                             uint64_t max)
{
    json_int_t number = json_integer_value(value);

    if (json_is_integer(value) && number >= 0 && (uint64_t)number <= max)
        return (uint64_t)number;
    pj_field_refuse(reader, key);
    return 0;
}

uint64_t pj_field_integer(struct pj_field_reader *reader, const json_t *object, const char *key,
                          uint64_t max)
{
    return pj_field_to_integer(reader, json_object_get(object, key), key, max);
}

double pj_field_to_number(struct pj_field_reader *reader, const json_t *value, const char *key)
{
    if (json_is_number(value) && json_number_value(value) >= 0 &&
        json_number_value(value) <= MAX_COUNT)
        return json_number_value(value);
    pj_field_refuse(reader, key);
    return 0;
}

double pj_field_level(struct pj_field_reader *reader, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return value ? pj_field_to_number(reader, value, key) : NAN;
}

bool pj_field_flag(struct pj_field_reader *reader, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    if (value && !json_is_boolean(value))
        pj_field_refuse(reader, key);
    return json_is_true(value);
}

json_t *pj_field_array(struct pj_field_reader *reader, const json_t *object, const char *key,
                       size_t min, size_t max)
{
    json_t *array = json_object_get(object, key);

    if (json_is_array(array) && json_array_size(array) >= min && json_array_size(array) <= max)
        return array;
    pj_field_refuse(reader, key);
    return NULL;
}

int pj_field_word(struct pj_field_reader *reader, const json_t *object, const char *key,
                  const char *const *words, size_t n_words)
{
    const char *word = json_string_value(json_object_get(object, key));

    for (size_t i = 0; word && i < n_words; i++) {
        if (strcmp(word, words[i]) == 0)
            return (int)i;
    }
    pj_field_refuse(reader, key);
    return 0;
}

void pj_field_to_text(struct pj_field_reader *reader, const json_t *value, const char *key,
                      char *text, size_t size)
{
    const char *encoded = json_string_value(value);
    size_t length = 0;

    while (encoded && *encoded && length + 1 < size) {
        char hex[5] = "";
        uint64_t byte = (unsigned char)*encoded++;

        if (byte == '%' && pj_format(hex, sizeof hex, "0x%.2s", encoded) == 0) {
            encoded += strlen(hex + 2);
            if (!hex[3] || pj_parse_u64(hex, &byte) < 0 || byte == 0)
                pj_field_refuse(reader, key);
        }
        text[length++] = (char)byte;
    }
    text[length] = '\0';
    if (!encoded || *encoded)
        pj_field_refuse(reader, key);
}

void pj_field_text(struct pj_field_reader *reader, const json_t *object, const char *key,
                   char *text, size_t size)
{
    pj_field_to_text(reader, json_object_get(object, key), key, text, size);
}

const json_t *pj_field_list(struct pj_field_reader *reader, const json_t *object, const char *key,
                            size_t max)
{
    return json_object_get(object, key) ? pj_field_array(reader, object, key, 0, max) : NULL;
}
