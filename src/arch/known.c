#include "arch/known.h"

#include "arch/x64/x64.h"
#include "base/alloc.h"

static const struct arch x64 = {
    .name = "x86-64",
    .pointer_size = 8,
    .stack_alignment = 16,
    .elf_machine = 62,
    .elf_relative_relocation = 8,
    .register_of_dwarf = x64_register_of_dwarf,
    .managed_rule = x64_managed_rule,
    .epilog_rule = x64_epilog_rule,
    .linkage_table_offset = x64_linkage_table_offset,
    .reserved_after = x64_reserved_after,
    .follows_call = x64_follows_call,
    .call_target = x64_call_target,
    .find_indexed_load = x64_find_indexed_load,
    .routine_at = x64_routine_at,
    .loose_stub_at = x64_loose_stub_at,
    .returned_variable = x64_returned_variable,
    .follows_clone = x64_follows_clone,
    .in_signal_trampoline = x64_in_signal_trampoline,
    .read_signal_frame = x64_read_signal_frame,
    .signal_info_offset = 304,
    .read_context = x64_read_context,
    .read_user_state = x64_read_user_state,
    .thread_self_offset = 0x10,
    .thread_id_offset = 0x2d0,
};

static const struct arch *const all[] = {&x64};

const struct arch *arch_native(void)
{
#ifdef __x86_64__
    return &x64;
#else
#error "clrlens has no table for this CPU"
#endif
}

const struct arch *arch_of_elf_machine(uint16_t machine)
{
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i]->elf_machine == machine)
            return all[i];
    return NULL;
}
