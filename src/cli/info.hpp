#pragma once

namespace headway::cli {

// `headway info`: what a worker would use here, with this environment.
void show_info(bool json);

}  // namespace headway::cli
