// A qemu plugin that counts the instructions of all of an arm64 guest's threads.
//
// The guest asks for the count by reading 8 bytes at the offset MARK of a scratch file. The plugin
// writes it there just before the read, since the guest's descriptors are qemu's own.
#include <stdint.h>
#include <unistd.h>

enum { MARK = 0x1C0C0DE, GUEST_PREAD = 67, ADD = 0 };

// The little that is needed of qemu 10's interface, whose header conda-forge does not ship.
typedef struct {
    void *scoreboard;
    size_t offset;
} Counts;
typedef void OnBlock(uint64_t id, void *block);
typedef void OnCall(uint64_t id, unsigned thread, int64_t number, uint64_t, uint64_t, uint64_t,
                    uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
void *qemu_plugin_scoreboard_new(size_t size);
uint64_t qemu_plugin_u64_sum(Counts counts);
size_t qemu_plugin_tb_n_insns(const void *block);
void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(void *block, int operation, Counts counts,
                                                       uint64_t operand);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, OnBlock *callback);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, OnCall *callback);

int qemu_plugin_version = 5;
static Counts counts;

static void on_block(uint64_t id, void *block) {
    size_t length = qemu_plugin_tb_n_insns(block);
    qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(block, ADD, counts, length);
}

static void on_call(uint64_t id, unsigned thread, int64_t number, uint64_t file, uint64_t buffer,
                    uint64_t size, uint64_t offset, uint64_t, uint64_t, uint64_t, uint64_t) {
    if (number == GUEST_PREAD && size == sizeof(uint64_t) && offset == MARK) {
        uint64_t total = qemu_plugin_u64_sum(counts);
        if (pwrite(file, &total, size, MARK) < 0) _exit(1);  // or it would read the last count
    }
}

int qemu_plugin_install(uint64_t id, const void *about, int count, char **arguments) {
    counts.scoreboard = qemu_plugin_scoreboard_new(sizeof(uint64_t));
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_block);
    qemu_plugin_register_vcpu_syscall_cb(id, on_call);
    return 0;
}
