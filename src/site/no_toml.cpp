#include "src/base/errors.hpp"
#include "src/site/site_file.hpp"

namespace gpumuster {

Site read_site(const std::filesystem::path& path) {
  refuse(
      "this build has no toml++, so it cannot read {}; install that, as Debian's "
      "libtomlplusplus-dev, and rebuild, or use the wheel",
      path.string());
}

}  // namespace gpumuster
