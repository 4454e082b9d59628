#include "hints.hpp"

#include <array>
#include <string_view>

#include "boundary.hpp"
#include "names.hpp"
#include "offer.hpp"

namespace headway::libfabric {
namespace {

class Check {
 public:
  explicit Check(int code) noexcept : code_(code) {}

  void that(bool holds, std::string_view otherwise) const {
    if (!holds) refuse(code_, "{}", otherwise);
  }
  void at_most(std::string_view field, std::size_t asked, std::size_t limit) const {
    if (asked > limit) refuse(code_, "{} is {}, and the most is {}", field, asked, limit);
  }
  void within(std::string_view field, std::uint64_t asked, std::uint64_t offered,
              fi_type type) const {
    const std::uint64_t excess = asked & ~offered;
    if (excess == 0) return;
    std::array<char, 512> names{};
    fi_tostr_r(names.data(), names.size(), &excess, type);
    refuse(code_, "{} has what is not supported: {} ({:#x})", field, names.data(), excess);
  }
  void named(std::string_view field, const char* asked) const {
    if (asked != nullptr && asked != std::string_view(offer::name)) {
      refuse(code_, "{} is {:?}, and the only one is {}", field, std::string_view(asked),
             offer::name);
    }
  }
  // What the two directions have in common.
  template <class Attributes>
  void direction(std::string_view side, const Attributes& hints, std::uint64_t flags) const {
    const auto field = [side](std::string_view name) { return fmt::format("{}->{}", side, name); };
    within(field("caps"), hints.caps, offer::caps, FI_TYPE_CAPS);
    within(field("op_flags"), hints.op_flags, flags, FI_TYPE_OP_FLAGS);
    within(field("msg_order"), hints.msg_order, offer::free_order | offer::fenced_order,
           FI_TYPE_MSG_ORDER);
    within(field("comp_order"), hints.comp_order, FI_ORDER_NONE, FI_TYPE_MSG_ORDER);
    at_most(field("size"), hints.size, offer::plenty);
    at_most(field("iov_limit"), hints.iov_limit, offer::most_pieces);
  }

 private:
  int code_;
};

void check_transmit(const fi_tx_attr& hints, const Check& check) {
  check.direction("tx_attr", hints, offer::transmit_flags);
  check.at_most("tx_attr->inject_size", hints.inject_size, offer::largest_inject);
  check.at_most("tx_attr->rma_iov_limit", hints.rma_iov_limit, 1);
}

void check_endpoint(const fi_ep_attr& hints, const Check& check) {
  check.that(hints.type == FI_EP_UNSPEC || hints.type == FI_EP_RDM,
             "ep_attr->type is not FI_EP_RDM, the only type");
  check.that(hints.protocol == FI_PROTO_UNSPEC || hints.protocol == offer::protocol,
             "ep_attr->protocol is another provider's");
  check.at_most("ep_attr->protocol_version", hints.protocol_version, offer::protocol_version);
  check.at_most("ep_attr->max_msg_size", hints.max_msg_size, offer::largest_message);
  check.at_most("ep_attr->max_order_raw_size", hints.max_order_raw_size, offer::largest_message);
  check.at_most("ep_attr->max_order_war_size", hints.max_order_war_size, offer::largest_message);
  check.at_most("ep_attr->max_order_waw_size", hints.max_order_waw_size, offer::largest_message);
  check.at_most("ep_attr->tx_ctx_cnt", hints.tx_ctx_cnt, 1);
  if (hints.rx_ctx_cnt != FI_SHARED_CONTEXT) {
    check.at_most("ep_attr->rx_ctx_cnt", hints.rx_ctx_cnt, 1);
  }
  check.at_most("ep_attr->auth_key_size", hints.auth_key_size, 0);
}

void check_domain(const fi_domain_attr& hints, const Check& check) {
  check.named("domain_attr->name", hints.name);
  check.that((hints.mr_mode & (FI_MR_BASIC | FI_MR_SCALABLE)) != FI_MR_BASIC,
             "domain_attr->mr_mode is FI_MR_BASIC, but regions are addressed by offset");
  check.within("domain_attr->caps", hints.caps, offer::domain_caps, FI_TYPE_CAPS);
  check.at_most("domain_attr->av_type", hints.av_type, FI_AV_TABLE);
  check.at_most("domain_attr->mr_key_size", hints.mr_key_size, sizeof(RegionKey));
  check.at_most("domain_attr->cq_data_size", hints.cq_data_size, sizeof(std::uint64_t));
  check.at_most("domain_attr->cq_cnt", hints.cq_cnt, offer::plenty);
  check.at_most("domain_attr->cntr_cnt", hints.cntr_cnt, offer::plenty);
  check.at_most("domain_attr->mr_cnt", hints.mr_cnt, offer::plenty);
  check.at_most("domain_attr->ep_cnt", hints.ep_cnt, offer::most_endpoints);
  check.at_most("domain_attr->tx_ctx_cnt", hints.tx_ctx_cnt, offer::most_endpoints);
  check.at_most("domain_attr->rx_ctx_cnt", hints.rx_ctx_cnt, offer::most_endpoints);
  check.at_most("domain_attr->max_ep_tx_ctx", hints.max_ep_tx_ctx, 1);
  check.at_most("domain_attr->max_ep_rx_ctx", hints.max_ep_rx_ctx, 1);
  check.at_most("domain_attr->max_ep_stx_ctx", hints.max_ep_stx_ctx, 0);
  check.at_most("domain_attr->max_ep_srx_ctx", hints.max_ep_srx_ctx, offer::most_endpoints - 1);
  check.at_most("domain_attr->mr_iov_limit", hints.mr_iov_limit, offer::most_region_pieces);
  check.at_most("domain_attr->max_err_data", hints.max_err_data, offer::largest_error_text);
  check.at_most("domain_attr->auth_key_size", hints.auth_key_size, 0);
}

}  // namespace

void check_hints(const fi_rx_attr& hints, int code) {
  Check(code).direction("rx_attr", hints, offer::receive_flags);
}

void check_hints(const fi_fabric_attr& hints, int code) {
  Check(code).named("fabric_attr->name", hints.name);
}

void check_hints(const fi_info& hints, int code) {
  const Check check(code);
  if (hints.ep_attr != nullptr) check_endpoint(*hints.ep_attr, check);
  check.within("caps", hints.caps, offer::caps, FI_TYPE_CAPS);
  check.that(hints.addr_format == FI_FORMAT_UNSPEC,
             "addr_format is not FI_FORMAT_UNSPEC, but addresses are opaque");
  check.that(hints.handle == nullptr, "handle is set, but there are no passive endpoints");
  check.that(hints.src_addr == nullptr ||
                 (hints.src_addrlen == Address::size && place_of(raw_address(hints.src_addr))),
             "src_addr is not one that fi_getinfo gave");
  check.that(hints.dest_addr == nullptr || hints.dest_addrlen == Address::size,
             "dest_addr is not one that fi_getinfo or fi_getname gave");
  if (hints.tx_attr != nullptr) check_transmit(*hints.tx_attr, check);
  if (hints.rx_attr != nullptr) check_hints(*hints.rx_attr, code);
  if (hints.domain_attr != nullptr) check_domain(*hints.domain_attr, check);
  if (hints.fabric_attr != nullptr) check_hints(*hints.fabric_attr, code);
}

}  // namespace headway::libfabric
