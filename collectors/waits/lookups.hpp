#pragma once

#include <any>
#include <map>
#include <typeindex>

#include "collectors/waits/kernel_memory.hpp"

namespace kerntop {

// The questions that are only affordable in bulk. One that has no answer yet is noted for the next fetch().
class Lookups {
 public:
  struct FileQuestion {
    uint64_t wanted = 0;    // the address of a file or of its private data, or a key for TCP sockets
    uint64_t instance = 0;  // tells it from an earlier thing at that address
    bool on_spec = false;   // the wait may well be none, so the search is not worth much
    bool afresh = false;    // an answer from an earlier tick will not do
  };

  explicit Lookups(KernelMemory& memory) : memory_(memory) {}

  // The descriptors that are open on it now.
  std::vector<opener_record> openers(const FileQuestion& question);
  std::optional<UserSpace::Words> words(const UserSpace::Place& place);
  std::string variable(const UserSpace::Place& place);

  // What many looks work out from the same answers. There is one of each type, until new answers come.
  template <typename Result, typename Make>
  Result& shared(Make make) {
    std::any& known = shared_[typeid(Result)];
    if (!known.has_value()) known = make();
    return *std::any_cast<Result>(&known);
  }

  [[nodiscard]] int64_t tick_ns() const { return now_ns_; }
  // Grows with each question that could not be answered.
  [[nodiscard]] uint64_t unanswered() const { return unanswered_; }
  // Returns whether there are new answers.
  bool fetch();
  void begin_tick(int64_t now_ns);
  // Whether a search that mattered was put off in this tick, because searching has cost too much of late.
  [[nodiscard]] bool is_behind() const { return behind_; }

 private:
  struct Search {
    std::vector<opener_record> found;
    int64_t made_ns = 0;
    int64_t checked_ns = 0;
  };

  // Answers about processes' memory, which last for one tick.
  template <typename Answer>
  struct Places {
    std::map<std::pair<int32_t, uint64_t>, Answer> answers;
    std::vector<UserSpace::Place> asked;
  };

  template <typename Answer>
  Answer ask(Places<Answer>& places, const UserSpace::Place& place);
  template <typename Answer, typename Read>
  static bool answer(Places<Answer>& places, Read read);
  bool search_files();

  KernelMemory& memory_;
  int64_t now_ns_ = 0;
  uint64_t unanswered_ = 0;
  FlatMap<Search> searches_;
  std::vector<FileQuestion> asked_files_;
  std::map<std::type_index, std::any> shared_;
  int64_t spent_ns_ = 0;  // on searches, less what has been earned since
  bool behind_ = false;
  Places<std::optional<UserSpace::Words>> words_;
  Places<std::string> variables_;
};

}  // namespace kerntop
