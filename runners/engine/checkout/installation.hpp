// Locates the other parts of this copy of bench, whether it is in a build folder or installed.
#pragma once

#include <filesystem>
#include <string>

namespace trainbench::inline engine {

std::filesystem::path programs_folder();

bool is_installed_copy();

// Returns the checkout, or the installed folder that has its Python parts under the same names.
std::filesystem::path sources_folder();

// Returns the interpreter that has matplotlib and Jinja2.
std::string report_python();

std::filesystem::path python_api_folder();

// Lets every worker `import trainbench`, with nothing installed into its interpreter.
void offer_python_api();

}  // namespace trainbench::inline engine
