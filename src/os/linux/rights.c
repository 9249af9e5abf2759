#include "os/rights.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"

#define GET_PTRACE_RIGHT                                                                           \
    "run clrlens with sudo, or give it CAP_SYS_PTRACE (in a container: --cap-add=SYS_PTRACE)"

static bool has_ptrace_capability(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[0].effective & 1U << CAP_SYS_PTRACE;
}

static int yama_scope(void)
{
    AUTO(file_release) FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    return file ? fgetc(file) - '0' : 0;
}

static bool explain(const struct process *process, struct error *err)
{
    bool capable = has_ptrace_capability();
    long owner = process_status_number(process, "Uid");
    int scope = yama_scope();
    if (scope == 3)
        return error_set(err, "kernel.yama.ptrace_scope is 3, which forbids it until a reboot");
    if (!capable && owner >= 0 && (uid_t)owner != geteuid()) {
        AUTO(heap_release) char *name = user_name((uid_t)owner);
        return error_set(err, "it belongs to user %s; become that user, " GET_PTRACE_RIGHT, name);
    }
    if (!capable && scope > 0)
        return error_set(err, "kernel.yama.ptrace_scope is %d; set it to 0, " GET_PTRACE_RIGHT,
                         scope);
    if (prctl(PR_GET_SECCOMP) > 0)
        return error_set(err, "a seccomp filter denies it; allow process_vm_readv and ptrace "
                              "(in a container: --cap-add=SYS_PTRACE)");
    if (!capable)
        return error_set(err, "it has another group or more privileges than clrlens, or is not "
                              "dumpable; " GET_PTRACE_RIGHT);
    return error_set(err, "a security module such as SELinux or AppArmor denies ptrace access; "
                          "see the system's audit log");
}

bool rights_explain(const struct process *process, struct error *err)
{
    explain(process, err);
    return error_wrap(err, "no permission to read process %d", process->pid);
}
