#include "net/signpost.h"

#include "base/log.h"

namespace narrowcast::net {

Signpost::~Signpost() {
  is_closing_ = true;
  waker_.wake();
  thread_.join();
}

void Signpost::take_over(Listener listener, std::vector<Notice> notices) {
  const std::lock_guard lock(mutex_);
  listener_ = std::move(listener);
  notices_ = std::move(notices);
  waker_.wake();
}

void Signpost::serve() {
  const os::Deadline never{os::Clock::time_point::max()};
  for (waker_.reset(); !is_closing_; waker_.reset()) {
    try {
      std::unique_lock lock(mutex_);
      for (Accepted& caller : listener_.admit()) turn_away(std::move(caller), epoch_, notices_);
      std::vector<os::Event> events = listener_.events();
      lock.unlock();
      events.push_back(waker_.event());
      never.nap(events.data(), events.size(), std::chrono::seconds(10));
    } catch (const std::exception& error) {
      NARROWCAST_LOG(kWarn, kTransport, -1) << "cannot answer a former peer: " << error.what();
      never.nap(nullptr, 0);
    }
  }
}

}  // namespace narrowcast::net
