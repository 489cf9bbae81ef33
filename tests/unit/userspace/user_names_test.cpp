#include <arpa/inet.h>
#include <sys/mman.h>

#include <numeric>
#include <random>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "collectors/tabs/threads/targets.hpp"
#include "collectors/userspace/commands.hpp"
#include "collectors/userspace/process/mappings.hpp"
#include "collectors/userspace/symbols/name_messages.hpp"
#include "collectors/userspace/symbols/symbol_names.hpp"
#include "tests/unit/test.hpp"

#ifdef __x86_64__
#include <asm/perf_regs.h>
#include <sys/user.h>
#endif

namespace kerntop {

TEST_CASE("symbols read as a programmer wrote them") {
  CHECK(readable_symbol("_ZN4shop10post_entryEi") == "shop::post_entry(int)");
  CHECK(readable_symbol("pthread_mutex_lock@@GLIBC_2.2.5") == "pthread_mutex_lock");
  CHECK(readable_symbol("_Znot mangled") == "_Znot mangled");
  CHECK(readable_symbol("f") == "f");
  CHECK(readable_symbol("_ZN3std6thread4park17h0123456789abcdefE") == "std::thread::park");
  CHECK(readable_symbol("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE") ==
        "core::ptr::drop_in_place<u8>");
  CHECK(readable_symbol("_RNvNtCs1a2B3c_4shop6ledger10post_entry") == "shop::ledger::post_entry");
  CHECK(readable_symbol("_RINvCs1a2B3c_4shop4takelEB2_.llvm.123") == "shop::take::<i32>");
  CHECK(readable_symbol("_RNvXCs1_4shopNtCs1_4shop6LedgerNtCs1_4shop4Post4post") == "shop::Ledger::post");
  CHECK(readable_symbol("_Rubbish") == "_Rubbish");
  CHECK(is_better_alias("read", "__GI___libc_read"));
  CHECK(is_better_alias("pread@@GLIBC_2.2.5", "pread64"));
  CHECK(shorten_symbol("pool<std::pair<int, long> >::take(char const*)", 30) == "pool<>::take()");
  CHECK(shorten_symbol("operator<(long_type const&, long_type const&)", 20) == "operator<(long_ty...");
  CHECK(shorten_symbol("take(int)", 20) == "take(int)");
}

TEST_CASE("a perf map's later lines win, and bad ones name nothing") {
  const Fd file(memfd_create("map", 0));
  write_all(file.get(), "1000 100 old\n0x1000 0x10 new one\nrubbish\n\n2000 10\n3000 10 " +
                            std::string(200'000, 'x') + "\nffffffffffffff00 ffff wraps\n4000 10 unfinished");
  AddressNames names{{0x10, ""},   {0x100f, ""}, {0x1010, ""}, {0x1100, ""},
                     {0x2000, ""}, {0x3000, ""}, {0x4000, ""}};
  read_perf_map(file.get(), names);
  CHECK(names[0x100f] == "new one");
  CHECK(names[0x1010] == "old");
  CHECK((names[0x3000].starts_with("xxx") && names[0x3000].size() < 1000));
  for (const uint64_t address : {0x10, 0x1100, 0x2000, 0x4000}) CHECK(names[address].empty());
}

TEST_CASE("mappings are found by address") {
  const Mappings mappings(
      "1000-2000 r--p 00000000 fe:00 12    /opt/my app (deleted)\n"
      "2000-3000 r-xp 00001000 fe:00 12    /opt/my app (deleted)\n"
      "2800-3800 r-xp 00000000 fe:00 13    /came/meanwhile\n"
      "4000-5000 rwxp 00000000 00:00 0 \n");
  CHECK(mappings.find(0xfff) == nullptr);
  CHECK(mappings.find(0x3000) == nullptr);
  CHECK(mappings.find_code(0x1fff) == nullptr);
  CHECK(mappings.find_code(0x2fff)->name() == "my app");
  CHECK(mappings.find_code(0x2000)->offset == 0x1000);
  CHECK(mappings.find_code(0x4000)->name() == "[anon]");
  CHECK(mappings.code_below(0x4800)->inode == 12);
  CHECK(mappings.code_below(0x1800) == nullptr);
}

TEST_CASE("arm64's registers are taken from their places") {
  std::array<uint64_t, SAVED_WORDS> words{};
  std::iota(words.begin(), words.end(), 0x100);
  words[33] = 0;                      // pstate
  words[35] = 0xdead'0000'0000'003f;  // the call's number is half a word
  const Registers saved = saved_registers(words, Machine::arm64);
  CHECK(
      (saved.numbered[30] == 0x11e && saved.numbered[31] == 0x11f && saved.sp == 0x11f && saved.pc == 0x120));
  CHECK(sampled_registers(words, Machine::arm64) == saved);
  const SystemCall call = saved_call(words, Machine::arm64).value_or(SystemCall());
  CHECK((call.number == 63 && call.arguments == std::array<uint64_t, 3>{0x122, 0x101, 0x102}));
  words[35] = UINT32_MAX;
  CHECK(!saved_call(words, Machine::arm64));
  words[33] = 0x10;
  CHECK(saved_registers(words, Machine::arm64) == Registers{.pc = 0x120});
}

#ifdef __x86_64__
TEST_CASE("x86-64's registers get their DWARF numbers") {
  std::array<uint64_t, SAVED_WORDS> words{};
  std::iota(words.begin(), words.end(), 1);
  const auto named = load<user_regs_struct>(words.data());
  const Registers saved = saved_registers(words);
  CHECK(saved.numbered == std::array<uint64_t, 32>{named.rax, named.rdx, named.rcx, named.rbx, named.rsi,
                                                   named.rdi, named.rbp, named.rsp, named.r8, named.r9,
                                                   named.r10, named.r11, named.r12, named.r13, named.r14,
                                                   named.r15});
  CHECK((saved.pc == named.rip && saved.sp == named.rsp));

  std::vector<uint64_t> sampled;
  for (uint64_t bit = 0; bit < 64; ++bit) {
    if ((sampled_register_mask() >> bit & 1U) != 0) sampled.push_back(bit);
  }
  CHECK(sampled_registers(sampled).numbered ==
        std::array<uint64_t, 32>{PERF_REG_X86_AX, PERF_REG_X86_DX, PERF_REG_X86_CX, PERF_REG_X86_BX,
                                 PERF_REG_X86_SI, PERF_REG_X86_DI, PERF_REG_X86_BP, PERF_REG_X86_SP,
                                 PERF_REG_X86_R8, PERF_REG_X86_R9, PERF_REG_X86_R10, PERF_REG_X86_R11,
                                 PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15});
  CHECK(sampled_registers(sampled).pc == PERF_REG_X86_IP);
}
#endif

TEST_CASE("a parser's answer stays within its limits, whatever it sends") {
  const std::string good = encode_name_answer({{{"read", std::string(5000, 'x')}, {}}, {"lock"}});
  const NameAnswer answer = decode_name_answer(good, 2, 1);
  CHECK(answer.stacks == std::vector<UserFrames>{{"read", std::string(kLongestSymbol - 3, 'x') + "..."}, {}});
  CHECK(answer.variables.at(0) == "lock");
  CHECK_THROWS_AS(decode_name_answer(good, 1, 1), Failure);
  CHECK_THROWS_AS(decode_name_answer(good, 2, 2), Failure);

  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bad = good;
    bad[random() % 16] = static_cast<char>(random());
    NameAnswer damaged;
    try {
      damaged = decode_name_answer(bad, 2, 1);
    } catch (const Failure&) {
      ++refused;
    }
    for (const UserFrames& frames : damaged.stacks) REQUIRE(frames.size() <= kMostUserFrames);
  }
  CHECK(refused > 0);
}

TEST_CASE("records survive being split anywhere") {
  const std::string stream("\2\0\0\0ab\0\0\0\0\1\0\0\0c", 15);
  for (size_t cut = 0; cut <= stream.size(); ++cut) {
    std::string bytes = stream.substr(0, cut);
    std::vector<std::string> records = take_records(bytes);
    for (const std::string& record : take_records(bytes += stream.substr(cut))) records.push_back(record);
    CHECK(records == std::vector<std::string>{"ab", "", "c"});
    CHECK(bytes.empty());
  }
}

TEST_CASE("a command line is one line, and says where it is cut") {
  CHECK(command_text(std::string("sleep\0"
                                 "5\0",
                                 8)) == "sleep 5");
  CHECK(command_text("nginx: worker" + std::string(245, '\0')) == "nginx: worker");
  CHECK(command_text("").empty());
  CHECK(command_text(std::string(kCommandBytes, 'x') + '\0') == std::string(kCommandBytes, 'x'));
  CHECK(command_text(std::string(kCommandBytes + 2, 'x')) == std::string(kCommandBytes, 'x') + "...");
}

TEST_CASE("a socket is named for its peer, or else for itself") {
  user_socket socket{.family = AF_INET6, .protocol = IPPROTO_TCP, .local_port = 80};
  CHECK(socket_name(socket) == "tcp:[::]:80");
  socket.peer_port = htons(5432);
  socket.peer[15] = 1;
  CHECK(socket_name(socket) == "tcp:[::1]:5432");
  socket = {.family = AF_INET, .protocol = IPPROTO_UDP, .peer_port = htons(53), .peer = {10, 0, 0, 7}};
  CHECK(socket_name(socket) == "udp:10.0.0.7:53");
  CHECK(socket_name({.family = AF_UNIX, .path_bytes = 4, .path = {0, 'b', 'u', 's'}}) == "unix:@bus");
  CHECK(socket_name({.family = AF_UNIX}).empty());
  CHECK(socket_name({.family = AF_NETLINK}).empty());
}

}  // namespace kerntop
