#pragma once

#include <deque>
#include <string>
#include <vector>

#include "domain.hpp"
#include "error_text.hpp"

namespace headway::libfabric {

// It grows as needed. Under its router's lock, which the program's calls take.
class CompletionQueue final : public Object<fid_cq> {
 public:
  CompletionQueue(Domain& domain, fi_cq_attr& attributes, void* context);
  ~CompletionQueue();

  [[nodiscard]] Domain& domain() const noexcept { return *domain_; }

  // For the router.
  [[gnu::always_inline]] void add(const fi_cq_tagged_entry& entry, fi_addr_t source) noexcept {
    if (end_ == results_.size() && !make_room()) [[unlikely]] {
      return;
    }
    Result& result = results_[end_++];
    store(result.entry, entry);
    result.source = source;
    result.failed = false;
  }
  void add_failure(const fi_cq_tagged_entry& entry, const Completion& completion) noexcept;

  [[nodiscard]] bool may_sleep();
  int control(int command, void* argument) { return descriptor_.control(command, argument); }

 private:
  struct Result {
    fi_cq_tagged_entry entry;
    fi_addr_t source;
    bool failed;
  };
  struct Failure {
    int code;
    std::size_t excess;
    std::string text;
  };

  // Each format's entry is the start of the next one's. This goes field by field, since wider loads
  // of what was just written would have to wait for the stores.
  template <class Format>
  static void store(Format& to, const fi_cq_tagged_entry& from) noexcept {
    to.op_context = from.op_context;
    if constexpr (sizeof(Format) >= sizeof(fi_cq_msg_entry)) {
      to.flags = from.flags;
      to.len = from.len;
    }
    if constexpr (sizeof(Format) >= sizeof(fi_cq_data_entry)) {
      to.buf = from.buf;
      to.data = from.data;
    }
    if constexpr (sizeof(Format) >= sizeof(fi_cq_tagged_entry)) to.tag = from.tag;
  }
  template <class Format>
  static fi_ops_cq* table_for() noexcept;
  template <class Format>
  ssize_t take(void* buffer, std::size_t count, fi_addr_t* sources) noexcept;
  template <class Format>
  ssize_t read_from(void* buffer, std::size_t count, fi_addr_t* sources);
  template <class Format>
  ssize_t read(void* buffer, std::size_t count) {
    return read_from<Format>(buffer, count, nullptr);
  }
  template <class Format>
  ssize_t wait_from(void* buffer, std::size_t count, fi_addr_t* sources, const void* condition,
                    int timeout);
  template <class Format>
  ssize_t wait(void* buffer, std::size_t count, const void* condition, int timeout) {
    return wait_from<Format>(buffer, count, nullptr, condition, timeout);
  }
  ssize_t read_error(fi_cq_err_entry* entry, std::uint64_t flags);
  int signal();

  [[nodiscard]] bool has_error() const noexcept { return !failures_.empty() || overrun_; }
  [[nodiscard]] bool should_collect(std::size_t count) noexcept;
  bool make_room() noexcept;
  void pop(std::size_t count) noexcept;

  Use<Domain> domain_;
  Router& router_;
  std::vector<Result> results_;  // Those from `begin_` to `end_` are waiting.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  unsigned reads_ = 0;
  bool just_received_ = false;  // The last poll brought messages.
  bool overrun_ = false;        // Memory ran out, and a result was lost.
  bool has_threshold_;
  // A signal ends every wait that is under way, and lasts until one has ended with nothing.
  std::uint64_t signals_ = 0;
  std::uint64_t signals_heard_ = 0;
  std::deque<Failure> failures_;  // One for each result that failed.
  WaitDescriptor descriptor_;
  ErrorText error_text_;
};

}  // namespace headway::libfabric
