/* Which threads are profiled, what is kept for each, and the ring that tells the recorder. */
#pragma once

#include "kernel.h"
#include "wire/bpf.h"

enum {
    WAIT_SITES = 16,
    MAX_CGROUP_HIERARCHIES = 32,
    MAX_CGROUP_DEPTH = 64,
};

const volatile struct bpf_settings settings;
struct bpf_shared shared;

/* Every thread that is or may become a member has one. It goes with the task, so a pid that is used
 * again inherits nothing. It is made only where memory may be allocated: never at a switch. */
struct thread {
    struct bpf_timeline timeline;
    /* The running time that samples have stood for. */
    int64_t sampled_ns;
    /* Its set of cgroups when `is_member` was decided. */
    uint64_t cgroups;
    bool is_member, has_ended;
    /* The recorder has been told of the present wait, and so must hear of its end. */
    bool wait_is_told;
    /* The low half of the time of its last wait, by a hash of the place. */
    uint32_t waited_ns[WAIT_SITES];
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

/* The pids to attach to. Only the first roll call uses them. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, BPF_MAX_FAMILY);
    __type(key, uint32_t);
    __type(value, bool);
} family SEC(".maps");

/* The recorder sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* The number that a task has in the recorder's PID namespace, or 0 if it is outside. It is global,
 * as are the other functions with loops, so that the verifier checks it once and not at each call.
 * Such a function takes only numbers. */
__noinline int task_number(uint64_t task)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
    unsigned level = BPF_CORE_READ(pid, level);
    for (unsigned i = 0; pid && i <= level && i <= MAX_PID_NS_LEVEL; i++) {
        struct upid *upid = (void *)pid->numbers + i * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}

/* The verifier does not let a pointer that it follows be passed as a number. */
static __always_inline uint64_t address_of(const void *pointer)
{
    uint64_t address = 0;
    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

static __always_inline uint32_t process_number(uint64_t task)
{
    return task_number((uint64_t)BPF_CORE_READ((struct task_struct *)task, group_leader));
}

__noinline int is_below_target(uint64_t address)
{
    struct cgroup *cgroup = (struct cgroup *)address;
    for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_inode)
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

/* A set has a link to its cgroup in every hierarchy, of either version. */
__noinline int set_is_in_target(uint64_t set)
{
    struct list_head *head = &((struct css_set *)set)->cgrp_links;
    struct list_head *node = BPF_CORE_READ(head, next);
    for (int i = 0; node != head && i < MAX_CGROUP_HIERARCHIES; i++) {
        struct cgrp_cset_link *link =
            (void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
        struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);
        if (BPF_CORE_READ(cgroup, root, hierarchy_id) == (int)settings.cgroup_hierarchy)
            return is_below_target((uint64_t)cgroup);
        node = BPF_CORE_READ(node, next);
    }
    return false;
}

/* A wakeup costs more than a sample, so the recorder mostly comes by itself. */
static __always_inline void submit(void *record)
{
    bool is_filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.wakeup_bytes;
    bpf_ringbuf_submit(record, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline struct bpf_record_header make_header(uint32_t kind, int64_t now_ns)
{
    return (struct bpf_record_header){now_ns, kind, bpf_get_smp_processor_id()};
}

/* `thread` may be NULL. */
static __always_inline void describe(struct task_struct *task, const struct thread *thread,
                                     uint32_t kind, int64_t now_ns, struct bpf_thread_record *ret)
{
    ret->header = make_header(kind, now_ns);
    if (settings.pid_namespace == FIRST_PID_NAMESPACE) {
        ret->tid = task->pid;
        ret->pid = task->tgid;
    } else {
        ret->tid = task_number(address_of(task));
        ret->pid = task->pid == task->tgid ? ret->tid : process_number(address_of(task));
    }
    ret->parent_pid = ret->parent_tid = 0;
    __builtin_memcpy(ret->name, task->comm, sizeof(ret->name));
    if (settings.follows_switches && thread && !thread->has_ended)
        ret->timeline = thread->timeline;
    else
        ret->timeline.since_ns = 0;
}

static __noinline int tell(struct task_struct *task, const struct thread *thread, uint32_t kind,
                           int64_t now_ns)
{
    struct bpf_thread_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record)
        return false;
    describe(task, thread, kind, now_ns, record);
    submit(record);
    return true;
}

static __always_inline struct thread *find_thread(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, 0);
}

static __always_inline struct thread *add_thread(struct task_struct *task, enum bpf_phase phase,
                                                 int64_t now_ns)
{
    struct thread *thread =
        bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread)
        return NULL;
    thread->timeline.since_ns = now_ns;
    thread->timeline.phase = phase;
    if (settings.scope == BPF_SCOPE_CGROUP)
        thread->cgroups = (uint64_t)BPF_CORE_READ(task, cgroups);
    thread->is_member = settings.scope != BPF_SCOPE_CGROUP || set_is_in_target(thread->cgroups);
    return thread;
}

/* Notices a move between cgroups. One that has just come in has been in `phase` for no time. */
static __always_inline bool is_member(struct task_struct *task, struct thread *thread,
                                      enum bpf_phase phase, int64_t now_ns)
{
    if (settings.scope != BPF_SCOPE_CGROUP)
        return true;
    uint64_t cgroups = (uint64_t)BPF_CORE_READ(task, cgroups);
    /* A thread that ends is put into the root cgroup. */
    if (cgroups == thread->cgroups || task->flags & PF_EXITING)
        return thread->is_member;
    bool was_member = thread->is_member;
    thread->cgroups = cgroups;
    thread->is_member = set_is_in_target(cgroups);
    if (was_member && !thread->is_member)
        tell(task, thread, BPF_RECORD_LEFT, now_ns);
    if (!was_member) {
        thread->timeline = (struct bpf_timeline){.since_ns = now_ns, .phase = phase};
        thread->sampled_ns = 0;
        thread->wait_is_told = false;
    }
    return thread->is_member;
}

/* Wherever a thread is in the kernel, the registers of its user half are at the top of its kernel
 * stack. */
static __always_inline const struct pt_regs *user_registers(struct task_struct *task)
{
    return (const void *)bpf_task_pt_regs(task);
}
