#include "transport/verbs/manager.hpp"

#include "transport/verbs/events.hpp"

// Fork is held off in the calls that take librdmacm's one lock, which would stay held in a child.
namespace headway::transport::verbs {
namespace {

Owned<rdma_event_channel, void> open_channel(const Library& library) {
  const auto no_fork = os::hold_off_fork();
  return own(library.rdma.create_event_channel(), library.rdma.destroy_event_channel,
             "cannot open the connection manager (/dev/infiniband/rdma_cm, from rdma_ucm)");
}

}  // namespace

void Manager::DestroyId::operator()(rdma_cm_id* id) const noexcept {
  const auto no_fork = os::hold_off_fork();
  library->rdma.destroy_id(id);
}

Manager::Manager(const Library& library)
    : library_(library), channel_(open_channel(library)), handle_(channel_->fd) {
  os::make_non_blocking(native());
}

Manager::Id Manager::make_id(Addressee& addressee) {
  const auto no_fork = os::hold_off_fork();
  rdma_cm_id* id = nullptr;
  require_zero(library_.rdma.create_id(channel_.get(), &id, &addressee, RDMA_PS_TCP),
               "the connection manager gave no id");
  return adopt(*id);
}

bool Manager::deliver_one() {
  ManagerEvent taken;
  if (!take_manager_event(library_, *channel_, taken)) return false;
  const rdma_cm_event& event = taken.event;
  const rdma_cm_id& id =
      event.event == RDMA_CM_EVENT_CONNECT_REQUEST ? *event.listen_id : *event.id;
  static_cast<Addressee*>(id.context)->on_event(event);
  return true;
}

}  // namespace headway::transport::verbs
