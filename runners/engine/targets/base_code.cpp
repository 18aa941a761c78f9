#include "runners/engine/targets/base_code.hpp"

#include <algorithm>
#include <ranges>

#include <boost/algorithm/string.hpp>

#include "runners/engine/checkout/checkout.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/engine/targets/build.hpp"
#include "runners/engine/targets/dependencies.hpp"
#include "runners/engine/targets/relocation.hpp"
#include "runners/system/sandbox/caches.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

// The project's own folders come from the old commit, and bench's API from the head's bench.
std::string python_path_in(const Relocation& relocation) {
  Argv folders;
  boost::split(folders, variable("PYTHONPATH"), boost::is_any_of(":"));
  for (auto& folder : folders) {
    std::error_code absent;
    const auto base = relocation.moved(folder);
    if (folder != python_api_folder() && fs::exists(base, absent)) folder = base;
  }
  return boost::join(folders, ":");
}

// A cache inside the project stays where it is, so that both sides find it equally warm. But
// PyTorch files an extension's build under its name alone, so sides that shared those would each
// undo the other's build, and the user's.
Command moved_but_for_caches(const Command& command, const Relocation& relocation) {
  auto moved = relocation.moved(command);
  for (const char* name : Caches::variables) {
    if (const auto folder = variable_in(command, name); !folder.empty())
      override_variable(moved, name, fs::absolute(expand_home(folder)));
  }
  override_variable(moved, Caches::extensions_variable,
                    relocation.checkout.parent_path() / ".torch-extensions");
  return moved;
}

// A job may name a tracked file by its absolute path, and must then find the old contents there.
std::map<fs::path, fs::path> substitutes_for(const BaseTree& tree) {
  std::map<fs::path, fs::path> substitutes;
  for (const auto& file : tree.files.changed) {
    const auto name = tree.root / file;
    const auto contents = tree.checkout / file;
    if (tree.files.modes.contains(file) && fs::is_regular_file(fs::symlink_status(name)) &&
        fs::is_regular_file(fs::symlink_status(contents)) && !is_inside(name, python_api_folder()))
      substitutes[name] = contents;
  }
  return substitutes;
}

// A checkout that another launch is using has been built by this very command, and is left alone.
// The caller holds the checkout's lock, so no other run decides this at the same time.
void build_unless_in_use(const Command& build, BaseCode& base, LocalFiles& local,
                         const BaseCodeRequest& request) {
  const auto users = base.tree.checkout.parent_path() / ".users";
  fs::create_directories(users);
  if (try_lock_folder(users)) {
    local.unlink_all();
    auto sandbox = request.options.sandbox();
    if (sandbox) sandbox->substitutes = base.substitutes;
    try {
      run_build(build, sandbox, base.tree.checkout);
    } catch (const InputError& error) {
      throw InputError("commit {:.12} does not build. The build's last output:\n{}", request.commit,
                       error.what());
    }
  }
  base.tree.leases.push_back(std::make_shared<Descriptor>(lock_folder(users, Sharing::shared)));
}

bool mentions(const std::string& text, const std::string& name, std::string_view before,
              std::string_view after) {
  for (auto at = text.find(name); !name.empty() && at != std::string::npos;
       at = text.find(name, at + 1)) {
    const auto end = at + name.size();
    if ((at == 0 || before.find(text[at - 1]) != std::string_view::npos) &&
        (end == text.size() || after.find(text[end]) != std::string_view::npos))
      return true;
  }
  return false;
}

// Finds a file inside a folder that the base does have, such as one that it has built.
fs::path lacking_file_named_in(const std::string& failure, const BaseTree& tree) {
  Argv words;
  boost::split(words, failure, boost::is_any_of(" \n'\"`:,()[]"));
  const auto folder = tree.checkout / fs::current_path().lexically_relative(tree.root);
  for (const auto& word : words) {
    const auto path = (folder / word).lexically_normal();
    auto name = path.lexically_relative(tree.checkout);
    std::error_code no_path;
    if (word.find_first_of("/.") != std::string::npos && is_inside(path, tree.checkout) &&
        !fs::exists(path, no_path) && fs::exists(tree.root / name, no_path) &&
        !tree.files.changed.contains(name))
      return name;
  }
  return {};
}

}  // namespace

BaseCode prepare_base_code(const BaseCodeRequest& request) {
  const auto& [repository, commit, head, options, filling, python, data] = request;
  const auto& root = repository.root;
  const auto plain = check_out(repository, commit);
  const auto then = as_it_was({head, options.build, options.environment}, options.former, filling,
                              repository, plain.root);
  auto files = changed_files(root, plain.root);
  const auto dependencies = base_dependencies(then.command, {.root = root,
                                                             .checkout = plain.root,
                                                             .folder = then.folder,
                                                             .files = files,
                                                             .python = python,
                                                             .environment = then.environment,
                                                             .sandbox = options.sandbox});
  const bool builds = !then.build.empty();
  const auto plan = plan_sharing(root, files, builds || data == LocalData::absent);

  // Runs share a checkout only if they would make the same changes to it.
  std::string variant;
  if (builds) {
    variant = fmt::format("{} {} {}{}", then.build, then.folder.string(),
                          dependencies.packages.string(), dependencies.environment.string());
  }
  for (const auto& paths : {plan.programs, plan.data_folders}) {
    for (const auto& path : paths) variant += '\n' + path.string();
  }
  const auto checkout = variant.empty() ? plain : check_out(repository, commit, variant);
  BaseCode base{.tree = {.root = root,
                         .checkout = checkout.root,
                         .files = std::move(files),
                         .was_built = builds,
                         .has_own_packages = dependencies.may_be_at_fault,
                         .doubt = dependencies.doubt,
                         .note = dependencies.note,
                         .leases = {plain.lease, checkout.lease, dependencies.lease}},
                .step = then.step};
  base.substitutes = substitutes_for(base.tree);

  const Relocation relocation{.root = root, .checkout = checkout.root, .folder = then.folder};
  const auto in_the_checkout = [&](Command command) {
    if (data == LocalData::absent) command.env["PYTHONPATH"] = python_path_in(relocation);
    dependencies.give_to(command);
    return moved_but_for_caches(command, relocation);
  };
  LocalFiles local(root, checkout.root, plan);
  base.command = in_the_checkout(then.command);
  if (builds)
    build_unless_in_use(in_the_checkout({.argv = {"sh", "-c", then.build}}), base, local, request);
  if (data == LocalData::shared) {
    local.link_ignored();
    for (auto& word : base.command.argv)
      share_untracked(word, base.command.folder, checkout.root, local);
    base.linked_folders = local.folders();
  }
  base.tree.withheld = local.withheld();
  return base;
}

std::string fault_of_ours(const BaseTree& tree, const std::string& failure,
                          const std::set<fs::path>& sources) {
  std::string code;
  for (const auto& file : sources) {
    if (tree.files.modes.contains(file) && fs::file_size(tree.checkout / file) < 1 << 20)
      code += text_if_there(tree.checkout / file);
  }
  const auto is_needed = [&](const fs::path& path) {
    const auto name = path.filename().string();
    return mentions(failure, name, " '\"/", " '\"/:\n") || mentions(code, name, "'\"/", "'\"/") ||
           mentions(failure, name.substr(0, name.find('.')), "'.", "'");  // It may be a module.
  };
  const auto needed = std::ranges::find_if(tree.withheld, is_needed);
  const auto lacking =
      needed == tree.withheld.end() ? lacking_file_named_in(failure, tree) : *needed;
  if (!lacking.empty()) {
    return fmt::format(
        "the old side fails without {}{}, which is built or not committed; give --build a command "
        "that makes it, or commit it, or have git ignore it if it is data",
        lacking.string(), fs::is_directory(tree.root / lacking) ? "/" : "");
  }
  const bool lacks_a_module =
      boost::contains(failure, "No module named") || boost::contains(failure, "ImportError");
  if (lacks_a_module && !tree.was_built &&
      std::ranges::any_of(std::views::keys(tree.files.modes), is_compiled_source)) {
    return "the old side fails to import a module, which it may have to compile; give --build the "
           "command that does";
  }
  if (!tree.has_own_packages) return {};
  return "the old side fails with the packages that were installed for it; give --environment a "
         "command that makes its whole environment";
}

}  // namespace trainbench::inline engine
