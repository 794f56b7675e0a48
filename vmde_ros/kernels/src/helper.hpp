// A second thread that takes parts of a large kernel, and sleeps in between.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "binding.hpp"

class Helper {
 public:
  ~Helper() {
    {
      std::lock_guard lock(mutex_);
      ended_ = true;
    }
    offered_.notify_one();
    thread_.join();
  }

  // Runs `work` here, and also there if that thread gets a core in time.
  void share(const std::function<void()>& work) {
    Task task(work);
    std::future<void> done = task.get_future();
    exchange(std::move(task));
    offered_.notify_one();
    Task own(work);
    own();  // an exception must wait until the other thread has let go of the arrays
    if (!exchange({}).valid()) done.get();
    own.get_future().get();
  }

 private:
  using Task = std::packaged_task<void()>;

  Task exchange(Task task) {
    std::lock_guard lock(mutex_);
    return std::exchange(task_, std::move(task));
  }

  Task next() {
    std::unique_lock lock(mutex_);
    offered_.wait(lock, [&] { return ended_ || task_.valid(); });
    return std::exchange(task_, {});
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  Task task_;
  bool ended_ = false;
  std::thread thread_{[this] {
    for (Task task; (task = next()).valid();) task();
  }};
};

static thread_local std::unique_ptr<Helper> helper;

// For the calling thread, until it ends.
inline void take_helper() { helper = std::make_unique<Helper>(); }

// Calls `body` with each index below `count`. The result must not depend on their order.
template <class Body>
void in_parts(Index count, Body body) {
  std::atomic<Index> next = 0;
  const auto work = [&] {
    for (Index part; (part = next++) < count;) body(part);
  };
  if (helper && count > 1)
    helper->share(work);
  else
    work();
}
