#include "receiver.hpp"

#include <algorithm>

#include "info.hpp"
#include "tables.hpp"

namespace headway::libfabric {
namespace {

void check_option(int level, int name) {
  if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV) {
    throw Refusal(FI_ENOPROTOOPT, fmt::format("option {} of level {} is unknown", name, level));
  }
}

}  // namespace

void Receiver::fill_tables() noexcept {
  static constinit fi_ops_ep table{.size = sizeof table,
                                   .cancel = slot<&Receiver::cancel>,
                                   .getopt = slot<&Receiver::get_option>,
                                   .setopt = slot<&Receiver::set_option>,
                                   .tx_ctx = unsupported,
                                   .rx_ctx = unsupported,
                                   .rx_size_left = unsupported,
                                   .tx_size_left = unsupported};
  ops = &table;
  cm = &connection_table();
  msg = &message_table();
  tagged = &tagged_table();
  rma = &rma_table();
  atomic = &atomic_table();
  collective = &collective_table();
}

void Receiver::retire() noexcept {
  claims_.clear();
  router_.give_back(id_);
}

void Receiver::refuse_call(std::uint64_t needed) const {
  if (!enabled()) refuse(FI_EOPBADSTATE, "the endpoint is not enabled");
  refuse(FI_EOPNOTSUPP, "the call needs the capabilities {:#x}, which this endpoint does not have",
         needed & ~usable_caps_.load());
}

void Receiver::receive_specially(std::span<const ReceiveBuffer> pieces, std::size_t size,
                                 const Wanted& wanted, std::uint64_t flags, void* context) {
  allow_flags(flags,
              plain_flags | (wanted.tagged ? FI_PEEK | FI_CLAIM | FI_DISCARD : FI_MULTI_RECV));
  if ((flags & FI_PEEK) != 0) return peek(wanted, flags, word_of(context));
  if (!wanted.tagged) {
    if (pieces.size() != 1) refuse(FI_EINVAL, "FI_MULTI_RECV takes one buffer");
    const Pattern pattern = pattern_of(wanted);
    return router_.queue().receive_many(
        pieces.front(), 0, word_of(context),
        {.source = pattern.peer != nullptr ? std::optional(*pattern.peer) : std::nullopt,
         .min_space = std::max<std::size_t>(least_multi_receive_, 1),
         .route = pattern.options.route,
         .label = label_for(Kind::multi_receive, flags, size).word()});
  }

  if ((flags & FI_CLAIM) == 0) refuse(FI_EBADFLAGS, "FI_DISCARD needs FI_PEEK or FI_CLAIM");
  const std::scoped_lock held(router_.lock());
  auto claim = claims_.extract(word_of(context));
  if (!claim) refuse(FI_EINVAL, "no message was claimed with this context");
  if ((flags & FI_DISCARD) != 0) {
    return router_.finish_peek(claim.mapped().description, label_for(Kind::peek, flags, 0),
                               word_of(context));
  }
  router_.add(claim.mapped().message.receive_scatter(pieces),
              label_for(Kind::tagged_receive, flags, size), word_of(context));
}

void Receiver::peek(const Wanted& wanted, std::uint64_t flags, ContextWord context) {
  const bool keeps = (flags & (FI_CLAIM | FI_DISCARD)) == FI_CLAIM;
  const std::scoped_lock held(router_.lock());
  if (keeps && (context == 0 || claims_.contains(context))) {
    refuse(FI_EINVAL, "a claim needs a context of its own");
  }
  const Pattern pattern = pattern_of(wanted);
  Message discarded;
  Message& message = keeps ? claims_[context].message : discarded;
  const auto look = [&, options = pattern.options](auto& from) {
    return (flags & (FI_CLAIM | FI_DISCARD)) != 0
               ? from.try_claim(message, wanted.tag, options.mask, options.route)
               : from.try_probe(wanted.tag, options.mask, options.route);
  };
  const Completion found =
      (pattern.peer != nullptr ? look(*pattern.peer) : look(domain_->worker()))
          .value_or(
              Completion{.error = std::make_error_code(std::errc::no_message), .tag = wanted.tag});
  if (keeps && message) {
    claims_[context].description = found;
  } else if (keeps) {
    claims_.erase(context);
  }
  router_.finish_peek(found, label_for(Kind::peek, FI_COMPLETION, found.size), context);
}

// Anything else is under way, and cancelling it could lose a message.
int Receiver::cancel(void* context) {
  if (context == nullptr) return 0;
  router_.queue().cancel_selected({.context = word_of(context),
                                   .label = Label(Kind::none, id_).word(),
                                   .label_mask = Label::endpoint_bits,
                                   .unmatched = true,
                                   .most = 1});
  return 0;
}

int Receiver::get_option(int level, int name, void* value, std::size_t* size) {
  check_option(level, name);
  if (std::exchange(required(size), sizeof(std::size_t)) < sizeof(std::size_t)) {
    return -FI_ETOOSMALL;
  }
  required(static_cast<std::size_t*>(value)) = least_multi_receive_;
  return 0;
}

int Receiver::set_option(int level, int name, const void* value, std::size_t size) {
  check_option(level, name);
  if (size != sizeof(std::size_t)) refuse(FI_EINVAL, "FI_OPT_MIN_MULTI_RECV is a size_t");
  least_multi_receive_ = required(static_cast<const std::size_t*>(value));
  return 0;
}

int Receiver::control(int command, void* argument) {
  if (command == FI_ENABLE) return 0;
  if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) return -FI_ENOSYS;
  std::uint64_t& flags = required(static_cast<std::uint64_t*>(argument));
  if ((flags & (FI_TRANSMIT | FI_RECV)) != FI_RECV) {
    refuse(FI_EINVAL, "the flags must name one direction that the endpoint has");
  }
  if (command == FI_GETOPSFLAG) {
    flags = receive_flags_;
  } else {
    allow_flags(flags, offer::receive_flags | FI_RECV);
    receive_flags_ = flags & ~FI_RECV;
  }
  return 0;
}

SharedReceiver::SharedReceiver(Domain& domain, const fi_rx_attr& attributes, void* context)
    : SharedReceiver(domain, attributes,
                     attributes.caps != 0 ? granted_caps(attributes.caps) : domain.caps(),
                     context) {}

SharedReceiver::SharedReceiver(Domain& domain, const fi_rx_attr& attributes, std::uint64_t caps,
                               void* context)
    : Receiver(std::type_identity<SharedReceiver>{}, FI_CLASS_SRX_CTX, domain, &attributes, caps,
               context) {
  allow((caps & offer::message_caps) | FI_RECV);
}

// What has no message, such as a cancelled receive, goes to the first member.
void SharedReceiver::join(const Bindings& member) {
  const std::scoped_lock held(router().lock());
  if (addresses_ && addresses_.get() != member.addresses.get()) {
    refuse(FI_EINVAL, "endpoints that share a receive context must share an address vector");
  }
  members_.push_back(&member);
  if (!addresses_) addresses_ = Use(*member.addresses);
  direct_by(*addresses_);
  router().set_bindings(id(), members_.front());
}

void SharedReceiver::leave(const Bindings& member) noexcept {
  const std::scoped_lock held(router().lock());
  std::erase(members_, &member);
  router().set_bindings(id(), members_.empty() ? nullptr : members_.front());
}

}  // namespace headway::libfabric
