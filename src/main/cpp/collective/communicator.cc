#include "collective/communicator.h"

#include <algorithm>

#include "base/log.h"
#include "collective/movement.h"

namespace narrowcast::collective {
namespace {

transport::Interruption interruption_of(const ncast_caller& caller) {
  return {caller.is_interrupted, caller.context};
}

std::atomic<int> open_communicators{0};

/// What each rank brings to a split.
struct Application {
  int32_t color;
  int32_t key;
  transport::Card card;
};

}  // namespace

Communicator::Turn::Turn(Communicator& communicator) : communicator_(communicator) {
  const std::thread::id self = std::this_thread::get_id();
  if (communicator.user_.compare_exchange_strong(outer_, self) || outer_ == self) return;
  communicator.abort("two of its threads used the communicator at once");
  fail(NCAST_INVALID_STATE, "two threads used the communicator of rank ", communicator.rank(),
       " of ", communicator.size(), " at once, so the ranks may differ on the order of their ",
       "calls. The communicator is aborted. Make the calls in one order, or split off a ",
       "communicator for each thread.");
}

Communicator::Turn::~Turn() { communicator_.user_.store(outer_, std::memory_order_release); }

std::unique_ptr<Communicator> Communicator::open(const Settings& settings,
                                                 const ncast_caller& caller) {
  return std::make_unique<Communicator>(join(settings, interruption_of(caller)),
                                        settings.algorithm);
}

Communicator::Communicator(Membership membership, std::string algorithm)
    : mesh_(std::move(membership.mesh)),
      network_(std::move(membership.network)),
      forced_algorithm_(algorithm == "auto" ? "" : std::move(algorithm)) {
  add_device_algorithms(algorithms_, engine_);
  ++open_communicators;
}

Communicator::~Communicator() { --open_communicators; }

template <class Body>
void Communicator::guarded(const char* name, int64_t number, const ncast_caller& caller,
                           const Body& body) {
  if (mesh_->control().has_failed()) refuse_call(name);
  calls_.add(1);
  const transport::Interruption outer = mesh_->exchange_interruption(interruption_of(caller));
  try {
    body();
    mesh_->finish();
    mesh_->exchange_interruption(outer);
  } catch (...) {
    mesh_->exchange_interruption(outer);
    fail_call(name, number);
  }
}

void Communicator::run(const Request& request, const RecentCalls::Key* key) {
  const Arithmetic arithmetic = plan_arithmetic(request, size());
  const int index = select(request);
  const Algorithm& algorithm = algorithms_[index];
  PreparedCall prepared{request, arithmetic, {}, &algorithm};
  Accumulate& accumulate = prepared.request.reduction.accumulate;
  if (algorithm.implies_auto && accumulate == Accumulate::kDefault) accumulate = Accumulate::kAuto;
  if (algorithm.check) algorithm.check(prepared.request, mesh_->layout());
  prepared.signature = Signature::of(prepared.request, size());
  if (algorithm.is_users()) {
    prepared.signature.set_users_algorithm(algorithm.name);
  } else {
    prepared.signature.algorithm = static_cast<uint8_t>(index);
  }
  // A selector may choose anew each time, and an added algorithm may make calls of its own.
  if (key != nullptr && !selector_ && !is_in_users_algorithm_ && algorithms_.is_built_in(index)) {
    recent_calls_.remember(*key, prepared);
  }
  run_prepared(prepared);
}

bool Communicator::run_again(const RecentCalls::Key& key, const ncast_caller& caller) {
  PreparedCall* prepared = recent_calls_.find(key);
  if (prepared == nullptr) return false;
  prepared->request.caller = caller;
  run_prepared(*prepared);
  return true;
}

void Communicator::run_prepared(PreparedCall& prepared) {
  const Request& request = prepared.request;
  prepared.signature.number = static_cast<uint32_t>(++collectives_);
  NARROWCAST_LOG(kDebug, kCollective, rank())
      << prepared.signature.describe(rank()) << " by " << prepared.algorithm->name;
  guarded(name_of(request.collective), collectives_, request.caller, [&] {
    Call call{request, prepared.arithmetic, prepared.signature, *mesh_, traffic_, workspace_};
    if (prepared.algorithm->is_users()) return run_users_algorithm(*prepared.algorithm, call);
    prepared.algorithm->run(call);
  });
}

void Communicator::run_users_algorithm(const Algorithm& algorithm, Call& call) {
  // Its own calls need not show that the ranks disagree on this one.
  if (algorithm.is_for_gpu) {
    engine_->compare(call);
  } else {
    call.greet();
  }
  // The peers must not wait for the greeting while the user's code works or waits.
  mesh_->finish();
  // A copy, since it may replace itself.
  const auto run = algorithm.users_run;
  is_in_users_algorithm_ = true;
  // If it throws the communicator is aborted, so the flag no longer matters.
  run(*this, call.request);
  is_in_users_algorithm_ = false;
}

void Communicator::exchange(const std::vector<Transfer>& transfers, ncast_stream stream,
                            const ncast_caller& caller) {
  if (transfers.empty()) return;
  const Transfer& first = transfers.front();
  DeviceEngine* engine = first.device == NCAST_CPU ? nullptr : &engine_for(first.device, caller);
  const char* single = first.is_send ? "send" : "receive";
  guarded(transfers.size() == 1 ? single : "sends and receives", 0, caller, [&] {
    if (engine != nullptr) return engine->run_transfers(transfers, stream);
    run_transfers(*mesh_, traffic_, transfers);
  });
}

void Communicator::all_gather_bytes(const void* mine, void* all, int64_t bytes_each,
                                    const ncast_caller& caller) {
  Request request;
  request.collective = Collective::kAllGather;
  request.input = mine;
  request.output = all;
  request.count = bytes_each;
  request.caller = {sizeof caller, caller.context, caller.is_interrupted, nullptr, nullptr};
  run(request);
}

std::unique_ptr<Communicator> Communicator::split(int color, int key, const ncast_caller& caller) {
  std::optional<transport::Port> port;
  try {
    port.emplace(network_);
  } catch (...) {
    fail_call("split", 0);
  }
  const std::vector<Application> all = all_gather(Application{color, key, port->card()}, caller);
  std::vector<int> members;
  for (int other = 0; other < size(); ++other) {
    if (color >= 0 && all[other].color == color) members.push_back(other);
  }
  std::stable_sort(members.begin(), members.end(),
                   [&](int a, int b) { return all[a].key < all[b].key; });
  std::vector<transport::Card> cards(members.size());
  std::transform(members.begin(), members.end(), cards.begin(),
                 [&](int member) { return all[member].card; });
  const auto place = std::find(members.begin(), members.end(), rank()) - members.begin();

  std::unique_ptr<transport::Mesh> part;
  if (color >= 0) {
    guarded("split", 0, caller, [&] {
      const auto check = [this] {
        mesh_->checkpoint();
        mesh_->check_health();
      };
      part = port->connect(static_cast<int>(place), cards, mesh_->timeout(),
                           {transport::Clock::now() + mesh_->timeout(), check});
    });
  }
  // Nobody leaves while others still connect, so that a failure there is everybody's.
  all_gather(char{}, caller);
  if (!part) return nullptr;
  auto child =
      std::make_unique<Communicator>(Membership{std::move(part), network_}, forced_algorithm_);
  child->algorithms_.inherit_from(algorithms_);
  return child;
}

void Communicator::wait_for_queued_work() {
  if (engine_) engine_->wait_for_queued_work();
}

void Communicator::abort(const std::string& reason) {
  mesh_->control().fail(text("rank ", rank(), " aborted", reason.empty() ? "" : ": ", reason));
}

void Communicator::check_health() {
  if (DeviceEngine* engine = open_engine_) engine->look_for_faults();
  try {
    mesh_->check_health();
  } catch (const Error& error) {
    fail(NCAST_COLLECTIVE_FAILED, "rank ", rank(), " of ", size(), ": ", error.what(),
         ". The communicator is aborted.");
  }
}

int Communicator::select(const Request& request) {
  DeviceEngine* engine =
      request.device == NCAST_CPU ? nullptr : &engine_for(request.device, request.caller);
  const bool is_users_call = request.given != nullptr && !is_in_users_algorithm_;
  if (!forced_algorithm_.empty()) {
    const int forced = algorithms_.find(forced_algorithm_, request);
    if (forced >= 0 && (is_users_call || !algorithms_[forced].is_users())) return forced;
    // The name may be one that the user has yet to add, so only reductions insist on it.
    if (is_reduction(request.collective)) algorithms_.require_known(forced_algorithm_);
  }
  const char* name = selector_ && is_users_call ? selector_(request) : nullptr;
  if (name == nullptr) {
    name = engine != nullptr ? name_of(engine->choose(request))
                             : choose_host_algorithm(request, mesh_->layout());
  }
  const int index = algorithms_.find(name, request);
  if (index < 0) {
    fail(NCAST_UNSUPPORTED, name_of(request.collective), " has no algorithm \"", name, "\" on ",
         engine != nullptr ? "a GPU" : "the CPU");
  }
  return index;
}

void Communicator::force_algorithm(const std::string& name) {
  const AlgorithmTable& table = algorithms();
  if (name != "auto") table.require_known(name);
  forced_algorithm_ = name == "auto" ? "" : name;
}

void Communicator::open_device(int device, void* nccl_comm, const ncast_caller& caller) {
  if (engine_) {
    fail(NCAST_INVALID_STATE, "the communicator is already open on cuda:", engine_->device());
  }
  const bool wants_nccl = nccl_comm != nullptr || network_.transport == transport::Transport::kNccl;
  engine_ = open_device_engine(*this, {device, open_communicators, wants_nccl, nccl_comm, caller});
  open_engine_ = engine_.get();
}

DeviceEngine& Communicator::engine_for(int device, const ncast_caller& caller) {
  if (!engine_) open_device(device, nullptr, caller);
  if (device != engine_->device()) {
    fail(NCAST_INVALID_ARGUMENT, "the data is on cuda:", device,
         ", but this communicator works on ", "cuda:", engine_->device(),
         "; use one communicator for each GPU");
  }
  return *engine_;
}

void Communicator::fail_call(const char* name, int64_t number) {
  transport::Control& control = mesh_->control();
  try {
    throw;
  } catch (const Disagreement& clash) {
    std::vector<std::string> names(algorithms_.size());
    for (size_t i = 0; i < names.size(); ++i) names[i] = algorithms_[i].name;
    control.fail(describe_disagreement(rank(), clash.call, clash.peer, clash.peer_call, names));
  } catch (const std::exception& error) {
    control.fail(text("rank ", rank(), " failed: ", error.what()));
  }
  const std::string message =
      text(name, number == 0 ? "" : text(" #", number), " on rank ", rank(), " of ", size(), ": ",
           control.cause(), ". The communicator is aborted and the output is undefined.");
  NARROWCAST_LOG(kError, kCollective, rank()) << message;
  throw Error(NCAST_COLLECTIVE_FAILED, message);
}

void Communicator::refuse_call(const char* name) const {
  fail(NCAST_COLLECTIVE_FAILED, name, " on rank ", rank(), " of ", size(),
       ": the communicator was aborted earlier, because ", mesh_->control().cause(), ".");
}

}  // namespace narrowcast::collective
