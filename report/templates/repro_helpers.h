{% set guard = "kGuard + " if guard_bytes else "" %}
{% if "memory" in needs %}

size_t Count(const Shape& shape) {
  size_t count = 1;
  for (int64_t length : shape) count *= length;
  return count;
}

// A tensor on the device. `values` are repeated to fill it.
{% if "packed" in needs %}
// With `packedBytes` they are the bytes of a storage of that size, which is tiled or has packed elements.
{% endif %}
template <class T>
{% else %}

// Only the first phase is called, and it does not read a tensor's memory.
{% endif %}
aclTensor* Tensor({{ "std::string name, " if "buffers" in needs else "" }}aclDataType dtype, Shape shape
{{- ", std::vector<T> values = {}" if "memory" in needs else "" }}
{{- ",\n                  aclFormat format = ACL_FORMAT_ND" if "format" in needs else "" }}
{{- ",\n                  Shape strides = {}, int64_t offset = 0, Shape storage = {}" if "view" in needs else "" }}
{{- ", size_t packedBytes = 0" if "packed" in needs else "" }}
{{- ", const char* memoryOf = nullptr" if "sharing" in needs else "" }}) {
{% set storage = "storage" if "view" in needs else "shape" %}
{% if "view" in needs %}
  if (storage.empty()) {
    storage = shape;
    strides.assign(shape.size(), 1);
    for (int i = int(shape.size()) - 1; i > 0; i--) strides[i - 1] = strides[i] * (shape[i] ? shape[i] : 1);
  }
{% else %}
  Shape strides(shape.size(), 1);
  for (int i = int(shape.size()) - 1; i > 0; i--) strides[i - 1] = strides[i] * (shape[i] ? shape[i] : 1);
{% endif %}
{% if "memory" in needs %}
{% set packed = "packedBytes ? packedBytes : " if "packed" in needs else "" %}
{% set filled = "distinct" if "expanded" in needs else "shape" %}
{% if "packed" in needs %}
  size_t bytes = {{ packed }}Count({{ storage }}) * sizeof(T);
{% endif %}
  Bytes memory({{ "2 * kGuard + " if guard_bytes else "" }}{{ "bytes" if "packed" in needs else "Count(" ~ storage ~ ") * sizeof(T)" }}
{{- "" if "guards" in needs else ", filler" if "refill" in needs else ", 0xff" }}){{ ", isElement(memory.size())" if "images" in needs else "" }};
{% if "guards" in needs %}
  for (size_t i = 0; i < memory.size(); i++) memory[i] = 0xff - (buffers.size() + i) % 11;  // shows moved bytes too
{% endif %}
{% if "sharing" in needs %}
  if (memoryOf) name = memoryOf, memory = buffers[name].before, isElement = buffers[name].isElement;
{% endif %}
{% if "expanded" in needs %}
  Shape distinct = shape;  // An axis with a stride of 0 holds one element.
  for (size_t axis = 0; axis < shape.size(); axis++) if (!strides[axis] && shape[axis]) distinct[axis] = 1;
{% endif %}
{% if "view" in needs or "images" in needs %}
  for (size_t i = 0, count = {{ packed }}Count({{ filled }}); i < count; i++) {
{% if "view" in needs %}
    size_t index = offset;
    for (size_t axis = shape.size(), rest = i; axis--; rest /= {{ filled }}[axis]) index += rest % {{ filled }}[axis] * strides[axis];
    size_t at = {{ guard }}{{ "(packedBytes ? i : index)" if "packed" in needs else "index" }} * sizeof(T);
{% else %}
    size_t at = {{ guard }}i * sizeof(T);
{% endif %}
    if (!values.empty()) memcpy(&memory[at], &values[i % values.size()], sizeof(T));
{% if "images" in needs %}
    memset(&isElement[at], 1, sizeof(T));
{% endif %}
  }
{% else %}
  for (size_t i = 0, count = {{ packed }}Count(shape); i < count && !values.empty(); i++)
    memcpy(&memory[{{ guard }}i * sizeof(T)], &values[i % values.size()], sizeof(T));
{% endif %}
{% if not guard_bytes %}
  if (memory.empty()) memory.resize(1);  // aclrtMalloc refuses a size of 0.
{% endif %}
{% if "sharing" in needs %}
  uint8_t* device = buffers[name].device;
  if (!memoryOf) { CHECK(aclrtMalloc((void**)&device, memory.size(), ACL_MEM_MALLOC_HUGE_FIRST)); }
{% else %}
  uint8_t* device;
  CHECK(aclrtMalloc((void**)&device, memory.size(), ACL_MEM_MALLOC_HUGE_FIRST));
{% endif %}
  CHECK(aclrtMemcpy(device, memory.size(), memory.data(), memory.size(), ACL_MEMCPY_HOST_TO_DEVICE));
{% if "images" in needs %}
  buffers[name] = {device, memory, isElement};
{% elif "buffers" in needs %}
  addresses[name] = device + kGuard;
{% endif %}
{% else %}
  void* device;
  CHECK(aclrtMalloc(&device, 512, ACL_MEM_MALLOC_HUGE_FIRST));
{% endif %}
  return aclCreateTensor(shape.data(), shape.size(), dtype, strides.data(), {{ "offset" if "view" in needs else "0" }}, {{ "format" if "format" in needs else "ACL_FORMAT_ND" }},
                         {{ storage }}.data(), {{ storage }}.size(), device{{ " + kGuard" if guard_bytes and "memory" in needs else "" }});
}
{% if "scalar" in needs %}

template <class T> aclScalar* Scalar(aclDataType dtype, T value) { return aclCreateScalar(&value, dtype); }
{% endif %}
{% for list, member, data in [["IntArray", "int64_t", ""], ["FloatArray", "float", ""], ["BoolArray", "uint8_t", "(bool*)"], ["TensorList", "aclTensor*", ""], ["ScalarList", "aclScalar*", ""]] if list in needs %}
{% if loop.first and "scalar" not in needs %}

{% endif %}
{% if "empty_list" in needs %}
acl{{ list }}* {{ list }}(std::vector<{{ member }}> items) {
  items.reserve(1);  // An empty list is no null pointer.
  return aclCreate{{ list }}({{ data }}items.data(), items.size());
}
{% else %}
acl{{ list }}* {{ list }}(std::vector<{{ member }}> items) { return aclCreate{{ list }}({{ data }}items.data(), items.size()); }
{% endif %}
{% endfor %}
{% if "generate" in needs %}

template <class T, class Make> std::vector<T> Generate(size_t count, Make make) {
  std::vector<T> items;
  for (size_t i = 0; i < count; i++) items.push_back(make(i));
  return items;
}
{% endif %}
{% set short_floats = "float16" in needs or "bfloat16" in needs %}
{% set mixes = "ragged" in needs or "ids" in needs or "partition" in needs %}
{% if "random" in needs or mixes %}

uint64_t SplitMix(uint64_t seed, uint64_t i) {
  uint64_t x = seed + (i + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}
{% endif %}
{% if "random" in needs %}

// Numbers in [low, high), the same on every run.
template <class T> std::vector<T> Random(uint64_t seed, double low, double high{{ ", T (*toBits)(double) = nullptr" if short_floats else "" }}) {
  std::vector<T> values;
  for (int i = 0; i < 251; i++) {
    double x = low + (SplitMix(seed, i) >> 11) * 0x1p-53 * (high - low);
    values.push_back({{ "toBits ? toBits(x) : " if short_floats else "" }}T(std::is_integral_v<T> ? std::floor(x) : x));
  }
  return values;
}
{% endif %}
{% for name, bits, bias in [["Float16", 10, 14], ["Bfloat16", 7, 126]] if name | lower in needs %}

uint16_t {{ name }}(double x) {
  int exponent = std::max(std::ilogb(x), -{{ bias }});
  return (x < 0) << 15 | (((exponent + {{ bias }}) << {{ bits }}) + int(std::rint(std::ldexp(std::fabs(x), {{ bits }} - exponent))));
}
{% endfor %}
{% if "load" in needs %}

// The elements whose bytes a file holds in hexadecimal.
template <class T> std::vector<T> Load(const char* name) {
  FILE* file = fopen(name, "r");
  CHECK(!file);
  Bytes bytes;
  for (uint8_t byte; fscanf(file, "%2hhx", &byte) == 1;) bytes.push_back(byte);
  fclose(file);
  return std::vector<T>((T*)bytes.data(), (T*)(bytes.data() + bytes.size()));
}
{% endif %}
{% include "recipes" %}
