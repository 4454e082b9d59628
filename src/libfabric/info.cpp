#include "info.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "boundary.hpp"
#include "hints.hpp"
#include "names.hpp"
#include "offer.hpp"

namespace headway::libfabric {
namespace {

// Sixty-four fields of one bit each: any mask will do.
constexpr std::uint64_t any_tag_format = 0xaaaa'aaaa'aaaa'aaaaU;

// libfabric frees these.
template <class Value>
Value* copy_for_libfabric(std::span<const Value> values) {
  // NOLINTNEXTLINE(cppcoreguidelines-no-malloc)
  auto* const copy = static_cast<Value*>(std::malloc(values.size_bytes()));
  if (copy == nullptr) throw std::bad_alloc();
  std::ranges::copy(values, copy);
  return copy;
}

char* own_name() {
  return copy_for_libfabric(std::span(offer::name, std::strlen(offer::name) + 1));
}

// Only the fields that every version has: the structure may be longer than we know.
template <class Attributes>
Attributes asked_for(const Attributes* hints) {
  return hints != nullptr ? *hints : Attributes{};
}

template <class Value>
Value echo(Value asked, std::type_identity_t<Value> usual) {
  return asked != Value{} ? asked : usual;
}

template <class Attributes>
void fill_direction(Attributes& answer, const Attributes& asked, std::uint64_t caps,
                    std::uint64_t order) {
  answer.caps = caps;
  answer.op_flags = asked.op_flags;
  answer.msg_order = order;
  answer.size = std::max(asked.size, offer::usual_depth);
  answer.iov_limit = offer::most_pieces;
}

void fill_endpoint(fi_ep_attr& answer, const fi_ep_attr& asked) {
  answer.type = FI_EP_RDM;
  answer.protocol = offer::protocol;
  answer.protocol_version = offer::protocol_version;
  answer.max_msg_size = offer::largest_message;
  answer.max_order_raw_size = answer.max_order_war_size = answer.max_order_waw_size =
      offer::largest_message;
  answer.mem_tag_format = echo(asked.mem_tag_format, any_tag_format);
  answer.tx_ctx_cnt = 1;
  answer.rx_ctx_cnt = echo(asked.rx_ctx_cnt, 1);
}

// Threading and progress are always the best, but MPICH gives up unless it sees what it asked for.
void fill_domain(fi_domain_attr& answer, const fi_domain_attr& asked, std::uint32_t version) {
  answer.domain = asked.domain;
  answer.name = own_name();
  answer.threading = echo(asked.threading, FI_THREAD_SAFE);
  answer.control_progress = echo(asked.control_progress, FI_PROGRESS_AUTO);
  answer.data_progress = echo(asked.data_progress, FI_PROGRESS_AUTO);
  answer.resource_mgmt = echo(asked.resource_mgmt, FI_RM_ENABLED);
  answer.av_type = asked.av_type;
  answer.mr_mode = version < FI_VERSION(1U, 5U) ? FI_MR_SCALABLE : asked.mr_mode & FI_MR_SCALABLE;
  answer.mr_key_size = sizeof(RegionKey);
  answer.cq_data_size = sizeof(std::uint64_t);
  answer.cq_cnt = answer.cntr_cnt = answer.mr_cnt = offer::plenty;
  answer.ep_cnt = answer.tx_ctx_cnt = answer.rx_ctx_cnt = offer::most_endpoints;
  answer.max_ep_tx_ctx = answer.max_ep_rx_ctx = 1;
  answer.max_ep_srx_ctx = offer::most_endpoints - 1;
  answer.mr_iov_limit = offer::most_region_pieces;
  answer.max_err_data = offer::largest_error_text;
  answer.caps = offer::domain_caps;
}

void fill_addresses(fi_info& answer, const fi_info& asked, const Whereabouts& where) {
  Locator located{};
  const void* source = asked.src_addr;
  const void* destination = asked.dest_addr;
  if (where.node != nullptr || where.service != nullptr) {
    const bool is_source = (where.flags & FI_SOURCE) != 0 || where.node == nullptr;
    located = locate(where.node, where.service, is_source ? Side::source : Side::destination,
                     (where.flags & FI_NUMERICHOST) != 0);
    (is_source ? source : destination) = located.data();
  }
  if (source != nullptr) {
    answer.src_addr = copy_for_libfabric<std::byte>(raw_address(source));
    answer.src_addrlen = Address::size;
  }
  if (destination != nullptr) {
    answer.dest_addr = copy_for_libfabric<std::byte>(raw_address(destination));
    answer.dest_addrlen = Address::size;
  }
}

}  // namespace

std::uint64_t granted_caps(std::uint64_t caps) noexcept {
  if ((caps & (offer::message_caps | offer::access_caps)) == 0) {
    caps |= offer::message_caps | offer::access_caps | FI_DIRECTED_RECV | FI_SOURCE;
  }
  const auto complete = [&caps](std::uint64_t kinds, std::uint64_t directions) {
    if ((caps & kinds) == 0) {
      caps &= ~directions;
    } else if ((caps & directions) == 0) {
      caps |= directions;
    }
  };
  complete(offer::message_caps, offer::message_directions);
  complete(offer::access_caps, offer::access_directions);
  if ((caps & FI_MSG) != 0 && (caps & FI_RECV) != 0) caps |= FI_MULTI_RECV;
  return caps | offer::domain_caps;
}

Info make_info(std::uint32_t version, const Whereabouts& where, const fi_info* hints) {
  const fi_info asked = asked_for(hints);
  check_hints(asked, FI_ENODATA);
  Info info(fi_allocinfo());
  if (!info) throw std::bad_alloc();

  const fi_tx_attr transmit = asked_for(asked.tx_attr);
  const fi_rx_attr receive = asked_for(asked.rx_attr);
  const std::uint64_t order = offer::free_order | transmit.msg_order | receive.msg_order;
  info->caps = granted_caps(asked.caps) | transmit.caps | receive.caps;
  fill_direction(*info->tx_attr, transmit, info->caps & offer::transmit_caps, order);
  fill_direction(*info->rx_attr, receive, info->caps & offer::receive_caps, order);
  info->tx_attr->inject_size = offer::largest_inject;
  info->tx_attr->rma_iov_limit = 1;
  fill_endpoint(*info->ep_attr, asked_for(asked.ep_attr));
  fill_domain(*info->domain_attr, asked_for(asked.domain_attr), version);
  info->fabric_attr->fabric = asked_for(asked.fabric_attr).fabric;
  info->fabric_attr->name = own_name();
  fill_addresses(*info, asked, where);
  return info;
}

}  // namespace headway::libfabric
