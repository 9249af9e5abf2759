#include "clr/routine_names.h"

#include "capture/tables.h"

const char *routine_name(enum routine routine)
{
    static const char *const names[] = {
        [ROUTINE_OTHER] = "[stub]",
        [ROUTINE_JUMP] = "[stub: jump]",
        [ROUTINE_METHOD_ENTRY] = "[stub: method entry]",
        [ROUTINE_INTERFACE_CALL] = "[stub: interface call]",
        [ROUTINE_VIRTUAL_CALL] = "[stub: virtual call]",
        [ROUTINE_PRECOMPILED_HELPER] = "[stub: type or static lookup]",
        [ROUTINE_IMPORT] = "[stub: call from precompiled code]",
        [ROUTINE_COUNT_CALLS] = "[stub: call counting]",
        [ROUTINE_WRITE_BARRIER] = "[stub: GC write barrier]",
        [ROUTINE_PREPARE_METHOD] = FRAME_PREPARE_METHOD,
        [ROUTINE_BIND_CALL] = FRAME_BIND_CALL,
        [ROUTINE_RESOLVE_INTERFACE] = "[runtime: resolve interface call]",
    };
    return names[routine];
}
