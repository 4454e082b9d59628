// The workloads on UCX's remote memory access, atomics and active messages.
#include "support/ucx.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "one_sided/program.hpp"

namespace bench::one_sided {
namespace {

class UcxRegion {
 public:
  // Registers the memory at `address`, or with none has UCX allocate it.
  UcxRegion(ucp_context_h context, void* address, std::size_t bytes)
      : memory_(map(context, address, bytes), Unmap{context}) {
    ucp_mem_attr_t attributes{};
    attributes.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS;
    check(ucp_mem_query(memory_.get(), &attributes));
    words_ = {static_cast<Word*>(address != nullptr ? address : attributes.address),
              bytes / sizeof(Word)};
  }

  [[nodiscard]] std::span<Word> allocated() const { return words_; }

  // The address, then the packed key.
  [[nodiscard]] std::string description() const {
    void* packed = nullptr;
    std::size_t size = 0;
    check(ucp_rkey_pack(memory_.get_deleter().context, memory_.get(), &packed, &size));
    const Owned<void, ucp_rkey_buffer_release> key(packed);
    const auto address = reinterpret_cast<std::uint64_t>(words_.data());
    return std::string(reinterpret_cast<const char*>(&address), sizeof address)
        .append(static_cast<const char*>(packed), size);
  }

 private:
  struct Unmap {
    ucp_context_h context;
    void operator()(ucp_mem_h memory) const { ucp_mem_unmap(context, memory); }
  };

  static ucp_mem_h map(ucp_context_h context, void* address, std::size_t bytes) {
    ucp_mem_map_params_t parameters{};
    parameters.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                            UCP_MEM_MAP_PARAM_FIELD_FLAGS | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
    parameters.address = address;
    parameters.length = bytes;
    if (address == nullptr) parameters.flags = UCP_MEM_MAP_ALLOCATE;
    parameters.memory_type = UCS_MEMORY_TYPE_HOST;
    ucp_mem_h memory = nullptr;
    check(ucp_mem_map(context, &parameters, &memory));
    return memory;
  }

  std::unique_ptr<ucp_mem, Unmap> memory_;
  std::span<Word> words_;
};

class UcxLink : public UcxConnection {
 public:
  using Region = UcxRegion;

  // UCX takes no list of remote pieces, so each is an operation.
  struct Batch {
    Batch(Direction way, std::span<const Piece> list) : direction(way), pieces(list) {}
    Direction direction;
    std::span<const Piece> pieces;
  };

  // The completion of a put means only that its buffer is free.
  static constexpr bool put_needs_flush = true;

  UcxLink(Side& side, const std::string& transport)
      : UcxConnection(side, transport, UCP_FEATURE_RMA | UCP_FEATURE_AMO64 | UCP_FEATURE_AM) {
    adding_.datatype = ucp_dt_make_contig(sizeof(Word));
    flushing_.op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST;
    flushing_.request = flush_.handle();
  }

  Region register_memory(std::span<Word> words) {
    return {context(), words.data(), words.size_bytes()};
  }
  Region allocate(std::size_t bytes) { return {context(), nullptr, bytes}; }

  void aim(const std::string& description, bool mapped) {
    std::memcpy(&base_, description.data(), sizeof base_);
    ucp_rkey_h key = nullptr;
    check(ucp_ep_rkey_unpack(endpoint(), description.data() + sizeof base_, &key));
    key_.reset(key);
    void* local = nullptr;
    if (mapped != (ucp_rkey_ptr(key, base_, &local) == UCS_OK)) {
      throw std::runtime_error(mapped ? "UCX did not map the region" : "UCX mapped the region");
    }
  }

  void put(Request& request, std::span<const Word> words, std::size_t offset) {
    moving_.request = request.handle();
    started(request, start_put(words, offset, moving_));
  }
  void put(std::span<const Word> words, std::size_t offset) {
    detach(start_put(words, offset, detached_));
  }

  void get(Request& request, std::span<Word> words, std::size_t offset) {
    moving_.request = request.handle();
    started(request, start_get(words, offset, moving_));
  }

  void fetch_add(Request& request, Word& previous, const Word& operand, std::size_t offset) {
    adding_.request = request.handle();
    adding_.reply_buffer = &previous;
    started(request, ucp_atomic_op_nbx(endpoint(), UCP_ATOMIC_OP_ADD, &operand, 1, base_ + offset,
                                       key_.get(), &adding_));
  }

  void post(const Batch& batch) {
    for (const auto& [words, offset] : batch.pieces) {
      detach(batch.direction == Direction::put ? start_put(words, offset, detached_)
                                               : start_get(words, offset, detached_));
    }
  }
  void finish(const Batch& /*batch*/) { flush(); }

  void flush() {
    started(flush_, ucp_ep_flush_nbx(endpoint(), &flushing_));
    wait(flush_);
  }

  template <class Handler>
  void on_active(Handler& handler) {
    ucp_am_handler_param_t parameters{};
    parameters.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                            UCP_AM_HANDLER_PARAM_FIELD_ARG;
    parameters.id = handler_id;
    parameters.arg = &handler;
    parameters.cb = [](void* target, const void* header, std::size_t size, void* /*data*/,
                       std::size_t /*length*/, const ucp_am_recv_param_t* /*details*/) noexcept {
      Word word = 0;
      if (size == sizeof word) std::memcpy(&word, header, sizeof word);
      static_cast<Handler*>(target)->handle(word);
      return UCS_OK;
    };
    check(ucp_worker_set_am_recv_handler(worker(), &parameters));
  }

  // UCX recommends a header with no data for latency.
  void send_active(const Word& word) {
    detach(ucp_am_send_nbx(endpoint(), handler_id, &word, sizeof word, nullptr, 0, &detached_));
  }

 private:
  static constexpr unsigned handler_id = 1;

  static void detach(ucs_status_ptr_t result) {
    if (result == nullptr) return;
    if (UCS_PTR_IS_ERR(result)) check(UCS_PTR_STATUS(result));
    ucp_request_free(result);
  }

  ucs_status_ptr_t start_put(std::span<const Word> words, std::size_t offset,
                             const ucp_request_param_t& how) {
    return ucp_put_nbx(endpoint(), words.data(), words.size_bytes(), base_ + offset, key_.get(),
                       &how);
  }
  ucs_status_ptr_t start_get(std::span<Word> words, std::size_t offset,
                             const ucp_request_param_t& how) {
    return ucp_get_nbx(endpoint(), words.data(), words.size_bytes(), base_ + offset, key_.get(),
                       &how);
  }

  Owned<ucp_rkey, ucp_rkey_destroy> key_;
  std::uint64_t base_ = 0;
  ucp_request_param_t moving_ = parameters(UCP_OP_ATTR_FIELD_REQUEST | hint());
  ucp_request_param_t detached_ = parameters(hint());
  ucp_request_param_t adding_ = parameters(UCP_OP_ATTR_FIELD_REQUEST | UCP_OP_ATTR_FIELD_DATATYPE |
                                           UCP_OP_ATTR_FIELD_REPLY_BUFFER);
  ucp_request_param_t flushing_{};
  Request flush_;
};

}  // namespace
}  // namespace bench::one_sided

int main(int argc, char** argv) {
  return bench::one_sided::run_program<bench::one_sided::UcxLink>(argc, argv);
}
