#include "base/units.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"

static const struct {
    const char *name;
    uint64_t ns;
} time_units[] = {
    {"us", MICROSECOND}, {"ms", MILLISECOND},  {"s", SECOND},
    {"m", 60 * SECOND},  {"h", 3600 * SECOND},
};

static bool store_duration(const char *text, double value, uint64_t *ns, struct error *err)
{
    if (value > 366.0 * 24 * 3600 * SECOND)
        return error_set(err, "'%s' is longer than the limit of a year", text);
    *ns = (uint64_t)(value + 0.25);
    return true;
}

/* [D:]HH:MM:SS[.F] as dotnet-trace has it, or with a dot after the days, as a TimeSpan has. Two
 * parts are refused, since .NET reads them as hours and minutes, and people do not. */
static bool read_clock(const char *text, double *seconds)
{
    static const char digits[] = "0123456789";
    static const double units[] = {1, 60, 3600, 24 * 3600};
    double parts[COUNT_OF(units)];
    size_t count = 0, colons = 0;
    for (const char *at = text;;) {
        size_t length = strspn(at, digits);
        if (!length || count == COUNT_OF(parts))
            return false;
        size_t fraction = colons >= 2 && at[length] == '.' ? strspn(at + length + 1, digits) : 0;
        if (fraction && !at[length + 1 + fraction])
            length += 1 + fraction;
        AUTO(heap_release) char *part = xasprintf("%.*s", (int)length, at);
        parts[count++] = strtod(part, NULL);
        at += length;
        if (!*at)
            break;
        if (*at != ':' && (*at != '.' || count > 1))
            return false;
        colons += *at++ == ':';
    }
    *seconds = 0;
    for (size_t i = 0; i < count; i++)
        *seconds += parts[count - 1 - i] * units[i];
    return colons >= 2 && parts[count - 1] < 60 && parts[count - 2] < 60;
}

bool duration_parse(const char *text, uint64_t *ns, struct error *err)
{
    double seconds;
    if (read_clock(text, &seconds))
        return store_duration(text, seconds * SECOND, ns, err);
    char *unit;
    double number = strtod(text, &unit);
    bool decimal = unit > text && unit == text + strspn(text, "0123456789.");
    if (decimal && !*unit)
        return error_set(err, "'%s' needs a unit, as in %sms or %ss", text, text, text);
    for (size_t i = 0; decimal && i < COUNT_OF(time_units); i++) {
        if (strcasecmp(unit + strspn(unit, " "), time_units[i].name) == 0)
            return store_duration(text, number * (double)time_units[i].ns, ns, err);
    }
    return error_set(
        err, "'%s' is not a duration; write it like 500us, 10ms, 2s, 5m, 1h or 00:00:30", text);
}

static const char *const size_units[] = {"B", "KB", "MB", "GB", "TB"};

bool size_parse(const char *text, uint64_t *bytes, struct error *err)
{
    char *unit;
    double number = strtod(text, &unit);
    bool decimal = unit > text && unit == text + strspn(text, "0123456789.");
    if (decimal && !*unit)
        return error_set(err, "'%s' needs a unit, as in %sMB or %sGB", text, text, text);
    for (size_t i = 0; decimal && i < COUNT_OF(size_units); i++, number *= KILOBYTE) {
        if (strcasecmp(unit + strspn(unit, " "), size_units[i]) != 0)
            continue;
        if (number > 0x1p50)
            return error_set(err, "'%s' is larger than the limit of 1024TB", text);
        *bytes = (uint64_t)number;
        return true;
    }
    return error_set(err, "'%s' is not a size; write it like 512KB, 250MB or 1GB", text);
}

bool count_parse(const char *text, uint64_t *count, struct error *err)
{
    errno = 0;
    *count = strtoull(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || errno || !*count)
        return error_set(err, "'%s' is not a whole number from 1 up, such as 100", text);
    return true;
}

struct short_text duration_format(uint64_t ns)
{
    struct short_text result;
    double value = (double)ns;
    if (ns < MILLISECOND)
        snprintf(result.text, sizeof result.text, "%.3g us", MIN(value / MICROSECOND, 999));
    else if (ns < SECOND)
        snprintf(result.text, sizeof result.text, "%.3g ms", MIN(value / MILLISECOND, 999));
    else
        snprintf(result.text, sizeof result.text, ns < 100 * SECOND ? "%.3g s" : "%.0f s",
                 value / SECOND);
    return result;
}

struct short_text size_format(uint64_t bytes)
{
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= KILOBYTE && unit + 1 < COUNT_OF(size_units); unit++)
        value /= KILOBYTE;
    struct short_text result;
    snprintf(result.text, sizeof result.text, value < 100 ? "%.3g %s" : "%.0f %s", value,
             size_units[unit]);
    return result;
}
