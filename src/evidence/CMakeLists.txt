# The evidence sources. FOLDER/NAME.cpp defines NAME_source(). One that ends in :node is opened by
# one rank of each node, and the others by every rank.
set(sources
  host/host
  driver/nvml
  driver/gpu_state
  driver/brake_time
  host/pcie_path
  driver/pcie_replays
  driver/c2c_errors
  driver/nvlinks
  driver/nvlink_wiring
  driver/xid_events
  host/kernel_log:node
  host/pci_bus:node
  ports/port_errors:node
  ports/gpudirect:node
  host/memory_sizes:node)

foreach(entry IN LISTS sources)
  string(REGEX REPLACE "^.*/|:node$" "" name ${entry})
  set(subject gpu)
  if(entry MATCHES ":node$")
    set(subject node)
  endif()
  string(APPEND declarations
         "std::unique_ptr<EvidenceSource> ${name}_source(const EvidencePaths&, const std::string&);\n")
  string(APPEND calls "  if (subject == EvidenceOf::${subject}) {\n"
                      "    sources.push_back(${name}_source(paths, gpu_uuid));\n  }\n")
endforeach()
list(TRANSFORM sources REPLACE ":node$" "")
configure_file(sources.cpp.in ${PROJECT_BINARY_DIR}/generated/sources.cpp @ONLY)
list(TRANSFORM sources APPEND .cpp)

gpumuster_folder(
  SOURCES evidence.cpp
          driver/gpu_route.cpp
          driver/mig_slices.cpp
          host/log_text.cpp
          monitor.cpp
          ports/adapter_log.cpp
          driver/nvml_library.cpp
          ports/ports.cpp
          sysfs.cpp
          driver/xid_log.cpp
          ${sources}
          ${PROJECT_BINARY_DIR}/generated/sources.cpp
  USES record rules
  LIBRARIES ${CMAKE_DL_LIBS})
