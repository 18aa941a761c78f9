// Handles each system call that names a file, by applying it to a PrivateView.
#pragma once

#include <span>

#include "runners/system/sandbox/private_view.hpp"
#include "runners/system/sandbox/tracee.hpp"

namespace trainbench::inline sys {

// The positions of the arguments that name a call's file, or -1 where it has no such argument.
struct PathArguments {
  int folder = -1;  // With a descriptor and no path, the call is about that file itself.
  int path = -1;
  int flags = -1;
  bool follows = true;  // A final symlink is followed, unless the flags say otherwise.
};

class Calls {
 public:
  struct Call {
    long number;
    void (Calls::*handle)(Tracee&, const Call&);
    PathArguments first;
    PathArguments second;
  };
  static std::span<const Call> all();

  explicit Calls(PrivateView view) : view_(std::move(view)) {}

  // Answers the call, rewrites it, or leaves it as it is.
  void handle(Tracee& tracee);

 private:
  // The last name of a path, which a call makes, removes or renames. No link there is followed.
  struct Entry : Place {
    std::string name;  // This may be "." or "..", unlike the end of `seen`.
    bool ends_in_slash = false;
  };

  [[nodiscard]] Place find(const Tracee& tracee, const PathArguments& arguments) const;
  [[nodiscard]] Entry find_entry(const Tracee& tracee, const PathArguments& arguments) const;
  [[nodiscard]] Entry find_vacancy(const Tracee& tracee, const PathArguments& arguments,
                                   mode_t type) const;

  void look(Tracee& tracee, const Call& call);
  void execute(Tracee& tracee, const Call& call);
  void enter(Tracee& tracee, const Call& call);
  void describe(Tracee& tracee, const Call& call);
  void open(Tracee& tracee, const Call& call);
  void alter(Tracee& tracee, const Call& call);
  void make(Tracee& tracee, const Call& call);
  void link(Tracee& tracee, const Call& call);
  void remove(Tracee& tracee, const Call& call);
  void rename(Tracee& tracee, const Call& call);
  void list(Tracee& tracee, const Call& call);
  void current_folder(Tracee& tracee, const Call& call);
  void socket(Tracee& tracee, const Call& call);

  PrivateView view_;
  // The key is the real folder and the descriptor, whose position counts the entries read.
  std::map<std::pair<std::string, int>, std::vector<FolderEntry>> listings_;
};

}  // namespace trainbench::inline sys
