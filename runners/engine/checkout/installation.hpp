// Where the other parts of this copy of bench are, in a build folder or installed.
#pragma once

#include <filesystem>
#include <string>

namespace trainbench::inline engine {

std::filesystem::path programs_folder();

bool is_installed_copy();

// The checkout, or the installed folder that holds its Python parts under the same names.
std::filesystem::path sources_folder();

// The interpreter that has matplotlib and Jinja2.
std::string report_python();

std::filesystem::path python_api_folder();

// Lets every worker `import trainbench`, with nothing installed into its interpreter.
void offer_python_api();

}  // namespace trainbench::inline engine
