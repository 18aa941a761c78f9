#include "runners/engine/checkout/requirements.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <regex>

#include <boost/algorithm/string.hpp>
#include <boost/locale/encoding_utf.hpp>

#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

// std::regex recurses for each character, and no requirement is this long.
constexpr std::size_t longest_requirement = 2000;

// `pip freeze > requirements.txt` writes UTF-16 in Windows PowerShell, and pip reads that.
std::vector<std::string> logical_lines(const fs::path& file) {
  auto text = text_if_there(file);
  if (text.starts_with("\xff\xfe")) {
    const auto* wide = reinterpret_cast<const char16_t*>(text.data());
    text = boost::locale::conv::utf_to_utf<char>(wide, wide + text.size() / 2);
  }
  boost::erase_all(text, "\xef\xbb\xbf");
  boost::erase_all(text, "\r");
  boost::replace_all(text, "\\\n", " ");
  boost::replace_all(text, "\t", " ");
  std::vector<std::string> lines;
  for (auto& line : boost::split(lines, text, boost::is_any_of("\n"))) {
    line.resize(
        std::min({line.size(), line.find(" #"), line.find(" --hash"), longest_requirement}));
    boost::trim(line);
  }
  std::erase_if(lines, [](const auto& line) { return line.empty() || line.starts_with('#'); });
  return lines;
}

class Reader {
 public:
  Reader(fs::path checkout, fs::path root)
      : checkout_(std::move(checkout)), root_(std::move(root)) {}

  void read_folder(const fs::path& folder) {
    static const std::regex list(R"(.*(requirements|constraints).*\.txt|requirements/.*\.txt)");
    for (const auto& place : {folder, folder / "requirements"}) {
      std::error_code absent;
      for (const auto& entry : fs::directory_iterator(checkout_ / place, absent)) {
        const auto file = place / entry.path().filename();
        if (!std::regex_match(file.lexically_relative(folder).native(), list)) continue;
        read_text(file, file == folder / "requirements.txt");
      }
    }
    for (const auto* name : {"uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"})
      read_lock(folder / name);
    read_pyproject(folder / "pyproject.toml");
    for (const auto* name : {"setup.py", "setup.cfg"}) read_setup(folder / name);
  }

  Requirements lists;

 private:
  RequirementList& list_for(const fs::path& file, const std::string& part = {}) {
    auto& list = lists[file.lexically_normal().native() + part];
    list.file = file.lexically_normal();
    return list;
  }

  [[nodiscard]] std::string located(const std::string& place, const fs::path& file) const {
    for (const auto& base :
         {checkout_ / file.parent_path(), checkout_, root_ / file.parent_path(), root_}) {
      std::error_code absent;
      if (fs::exists(base / place, absent)) return (base / place).lexically_normal();
    }
    return place;
  }

  // A line that names a folder, such as "-e .", is the project's own code and is left out.
  void add(RequirementList& list, const std::string& line) const {
    static const std::regex egg(R"((?:-e +)?(\w+[+:]\S*#egg=([\w.-]+).*))");
    static const std::regex repository(R"((?:-e +)?(git\+\S*/([\w-]+)(\.git)?(@\S*)?))");
    static const std::regex wheel(R"((?:[^@ ]*/)?(\w[\w.]*)-[^/ ]*\.whl)");
    static const std::regex named(R"((\w[\w.-]*) *([\[(<>=!~;@].*)?)");
    std::smatch parts;
    if (std::regex_match(line, parts, egg) || std::regex_match(line, parts, repository)) {
      list.lines[normal_name(parts[2])].insert(parts[1]);
    } else if (std::regex_match(line, parts, wheel)) {
      list.lines[normal_name(parts[1])].insert(located(line, list.file));
    } else if (std::regex_match(line, parts, named)) {
      list.lines[normal_name(parts[1])].insert(line);
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the files include each other, and once for each
  void read_text(const fs::path& file, bool is_main) {
    static const std::regex include(R"((?:-r|-c|--requirement|--constraint)[ =]*(.+))");
    static const std::regex links(R"((?:-f|--find-links)[ =]*(.+))");
    const bool was_read = lists.contains(file.lexically_normal());
    auto& list = list_for(file);
    if (was_read && (list.is_main || !is_main)) return;
    list.is_main = is_main;
    for (const auto& line : logical_lines(checkout_ / file)) {
      if (std::smatch parts; std::regex_match(line, parts, include)) {
        const auto other = (file.parent_path() / parts.str(1)).lexically_normal();
        read_text(other, is_main && line.find("-c") > 1);
        list.options.insert(list_for(other).options.begin(), list_for(other).options.end());
        list_for(other).options = list.options;
      } else if (std::regex_match(line, parts, links)) {
        list.options.insert(fmt::format("--find-links '{}'", located(parts[1], file)));
      } else if (line.starts_with('-') && !line.starts_with("-e")) {
        if (line != "--require-hashes") list.options.insert(line);
      } else {
        add(list, line);
      }
    }
  }

  [[nodiscard]] toml::table table_in(const fs::path& file) const {
    try {
      return toml::parse(text_if_there(checkout_ / file));
    } catch (const toml::parse_error&) {
      return {};
    }
  }

  void add_index(RequirementList& list, const std::string& place) const {
    if (place.empty() || place.starts_with("https://pypi.org/")) return;
    list.options.insert(place.find("://") == std::string::npos
                            ? fmt::format("--find-links '{}'", located(place, list.file))
                            : "--extra-index-url " + place);
  }

  static std::string markers_of(const toml::table& package) {
    std::vector<std::string> markers;
    if (const auto* forks = package["resolution-markers"].as_array()) {
      for (const auto& fork : *forks) markers.push_back(fmt::format("({})", fork.value_or("")));
    }
    for (const auto* key : {"marker", "markers"}) {
      if (const auto one = package[key].value<std::string>()) markers.push_back(*one);
    }
    return markers.empty() ? "" : fmt::format("; {}", fmt::join(markers, " or "));
  }

  static bool is_for_other_systems(const toml::table& package) {
    const auto* wheels = package["wheels"].as_array();
    return wheels != nullptr && !package.contains("sdist") &&
           std::all_of(wheels->begin(), wheels->end(), [](const toml::node& wheel) {
             const std::string url = toml::node_view(wheel)["url"].value_or("");
             return boost::contains(url, "-win") || boost::contains(url, "-macosx");
           });
  }

  void read_lock(const fs::path& file) {
    const auto lock = table_in(file);
    const auto* packages = lock[lock.contains("packages") ? "packages" : "package"].as_array();
    if (packages == nullptr) return;
    auto& list = list_for(file);
    list.is_lock = true;
    packages->for_each([&](const toml::table& package) {
      const std::string name = package["name"].value_or("");
      const auto source = package["source"];
      const std::string url = source["url"].value_or("");
      if (const auto git = source["git"].value<std::string>()) {  // URL?rev=NAME#COMMIT
        add(list, fmt::format("{} @ git+{}@{}", name, git->substr(0, git->find_first_of("?#")),
                              git->substr(git->find('#') + 1)));
      } else if (source["type"] == "git") {
        add(list,
            fmt::format("{} @ git+{}@{}", name, url, source["resolved_reference"].value_or("")));
      } else if (!url.empty() && source["type"] != "legacy") {
        if (url.find("://") != std::string::npos) add(list, fmt::format("{} @ {}", name, url));
      } else if (const auto path = source["path"].value<std::string>()) {
        add(list, *path);
      } else if (package["version"] && !source["editable"] && !source["virtual"] &&
                 !source["directory"] && !is_for_other_systems(package)) {
        add_index(list, source["registry"].value_or(url));
        add(list,
            fmt::format("{}=={}{}", name, package["version"].value_or(""), markers_of(package)));
      }
    });
  }

  void read_pyproject(const fs::path& file) {
    const auto project = table_in(file);
    const auto read = [&](const std::string& part, const toml::array* lines) {
      if (lines == nullptr) return;
      auto& list = list_for(file, " " + part);
      list.is_main = part.empty();
      for (const auto& line : *lines) add(list, boost::trim_copy(line.value_or(std::string())));
      const auto settings = project["tool"]["uv"];
      if (const auto* places = settings["find-links"].as_array()) {
        for (const auto& place : *places) add_index(list, place.value_or(""));
      }
      if (const auto* indexes = settings["index"].as_array())
        indexes->for_each(
            [&](const toml::table& one) { add_index(list, one["url"].value_or("")); });
    };
    read("", project["project"]["dependencies"].as_array());
    for (const auto* groups : {project["project"]["optional-dependencies"].as_table(),
                               project["dependency-groups"].as_table()}) {
      if (groups == nullptr) continue;
      for (const auto& [name, lines] : *groups) read(std::string(name.str()), lines.as_array());
    }
  }

  // A setup.py is a program, so only the versions that it spells out can be found.
  void read_setup(const fs::path& file) {
    static const std::regex pin(
        R"((?:^|["' ])([A-Za-z][\w.-]*(?:\[[\w,-]+\])?[<>=!~]=?\d[\w.*+,<>=!~]*))");
    for (const auto& line : logical_lines(checkout_ / file)) {
      for (std::sregex_iterator found(line.begin(), line.end(), pin), end; found != end; ++found) {
        const auto text = boost::trim_right_copy_if(found->str(1), boost::is_any_of(","));
        if (boost::contains(text, "==") || text.find_first_of("<>!~") != std::string::npos)
          add(list_for(file), text);
      }
    }
  }

  fs::path checkout_;
  fs::path root_;
};

}  // namespace

Requirements read_requirements(const fs::path& checkout, const std::set<fs::path>& folders,
                               const fs::path& root) {
  Reader reader(checkout, root);
  for (const auto& folder : folders) reader.read_folder(folder);
  return std::move(reader.lists);
}

std::string normal_name(const std::string& package) {
  static const std::regex separators("[-_.]+");
  return boost::to_lower_copy(std::regex_replace(package, separators, "-"));
}

}  // namespace trainbench::inline engine
