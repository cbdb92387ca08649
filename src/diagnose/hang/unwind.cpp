#include "diagnose/hang/unwind.hpp"

#include <elf.h>

#include <algorithm>

#include "util/error.hpp"

namespace gpuguard {
namespace {

struct Cursor {
  Memory& memory;
  Address at;

  template <class Plain>
  Plain take() {
    return memory.read<Plain>(std::exchange(at, at + sizeof(Plain)));
  }
  std::uint64_t leb(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 63;) {
      const auto byte = take<std::uint8_t>();
      value |= std::uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if (byte < 0x80) return is_signed && (byte & 0x40) ? value | ~0ULL << shift : value;
    }
    throw Error("a number is too long");
  }
  std::uint64_t pointer(unsigned encoding) {
    return (encoding & 7) == 3 ? take<std::uint32_t>() : take<std::uint64_t>();
  }
  void skip_block() {
    const std::uint64_t size = leb();
    at += size;
  }
};

// Where a frame keeps what its caller needs. Offsets wrap around, so negative ones need no sign.
struct FrameLayout {
  std::uint64_t base = 0;  // the register that, with `offset`, gives the caller's stack pointer
  std::uint64_t offset = 0;
  std::map<std::uint64_t, std::uint64_t> saved;
  bool is_outermost = false;
};

struct FrameProgram {
  std::uint64_t code_unit = 1;
  std::uint64_t data_unit = 1;
  std::uint64_t return_register = 0;
  Address location = 0;
  FrameLayout initial;

  // Runs DWARF's DW_CFA instructions up to the row for `pc`.
  FrameLayout run(Cursor code, Address end, Address pc) {
    FrameLayout now = initial;
    std::vector<FrameLayout> remembered;
    while (code.at < end && location <= pc) {
      const auto byte = code.take<std::uint8_t>();
      const int operation = byte < 0x40 ? byte : byte & 0xc0;
      const bool names_register = (operation >= 5 && operation <= 9) || operation == 0x0c ||
                                  operation == 0x0d || (operation >= 0x10 && operation <= 0x12);
      const std::uint64_t operand = names_register ? code.leb() : byte & 0x3fU;
      switch (operation) {
        case 0x40:
          location += operand * code_unit;
          break;
        case 0x02:
          location += code.take<std::uint8_t>() * code_unit;
          break;
        case 0x03:
          location += code.take<std::uint16_t>() * code_unit;
          break;
        case 0x04:
          location += code.take<std::uint32_t>() * code_unit;
          break;
        case 0x80:
        case 0x05:
        case 0x11:
          now.saved[operand] = code.leb(operation == 0x11) * data_unit;
          break;
        case 0xc0:
        case 0x06:
        case 0x08:
          now.saved.erase(operand);
          if (initial.saved.count(operand)) now.saved[operand] = initial.saved[operand];
          break;
        case 0x07:
          now.is_outermost |= operand == return_register;
          break;
        case 0x0a:
          remembered.push_back(now);
          break;
        case 0x0b:
          if (remembered.empty()) throw Error("no state to restore");
          now = remembered.back();
          remembered.pop_back();
          break;
        case 0x0c:
          now.base = operand;
          now.offset = code.leb();
          break;
        case 0x0d:
          now.base = operand;
          break;
        case 0x0e:
          now.offset = code.leb();
          break;
        case 0x0f:  // an expression, as in a PLT entry, where the return address is on top
          now.base = Registers::stack_pointer;
          now.offset = 8;
          code.skip_block();
          break;
        case 0x10:
          code.skip_block();
          break;
        case 0x09:
        case 0x2e:
          code.leb();
          break;
        case 0x00:
        case 0x2d:
          break;
        default:
          throw Error("an unknown instruction");
      }
    }
    return now;
  }
};

Address segment_address(Memory& memory, const Module& module, std::uint32_t type) {
  const auto header = memory.read<Elf64_Ehdr>(module.header);
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment =
        memory.read<Elf64_Phdr>(module.header + header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type == type) return segment.p_vaddr;
  }
  throw Error("no such segment");
}

// The function's start and its description, from the sorted table in .eh_frame_hdr.
std::pair<Address, Address> find_description(Memory& memory, const Module& module, Address pc) {
  const Address table =
      load_bias(memory, module) + segment_address(memory, module, PT_GNU_EH_FRAME);
  constexpr std::uint32_t usual_encodings = 0x3b031b01;
  if (memory.read<std::uint32_t>(table) != usual_encodings) throw Error("an unknown table");
  const auto word = [&](Address index) {
    return table + memory.read<std::int32_t>(table + 12 + 4 * index);
  };
  Address low = 0;
  for (Address high = memory.read<std::uint32_t>(table + 8); high - low > 1;) {
    const Address middle = (low + high) / 2;
    (word(2 * middle) <= pc ? low : high) = middle;
  }
  return {word(2 * low), word(2 * low + 1)};
}

}  // namespace

Address load_bias(Memory& memory, const Module& module) {
  return module.header - segment_address(memory, module, PT_LOAD);
}

bool step_out(Memory& memory, Registers& registers) {
  const Module* module = memory.module_at(registers.pc);
  if (!module) return false;
  const auto [start, description] = find_description(memory, *module, registers.pc);
  Cursor own{memory, description};
  const Address own_end = description + 4 + own.take<std::uint32_t>();
  Cursor common{memory, description + 4 - own.take<std::uint32_t>()};
  const auto common_size = common.take<std::uint32_t>();
  const Address common_end = common.at + common_size;
  common.at += 5;  // its id and version
  std::string letters;
  while (const char letter = common.take<char>()) letters += letter;
  FrameProgram program{common.leb(), common.leb(true), common.leb(), start, {}};

  unsigned encoding = 0;
  if (starts_with(letters, "z")) {
    Cursor data = common;
    common.skip_block();
    data.leb();
    for (const char letter : letters) {
      const unsigned value = contains("RLP", {&letter, 1}) ? data.take<std::uint8_t>() : 0;
      if (letter == 'R') encoding = value;
      if (letter == 'P') data.pointer(value);
    }
  }
  own.pointer(encoding);
  if (registers.pc - start >= own.pointer(encoding)) return false;
  if (starts_with(letters, "z")) own.skip_block();
  program.initial = program.run(common, common_end, registers.pc);
  const FrameLayout layout = program.run(own, own_end, registers.pc);

  auto& values = registers.values;
  if (layout.is_outermost || std::max(layout.base, program.return_register) >= values.size())
    return false;
  const Address frame = values[layout.base] + layout.offset;
  for (const auto& [number, offset] : layout.saved) {
    if (number < values.size()) values[number] = memory.read<Address>(frame + offset);
  }
  values[Registers::stack_pointer] = frame;
  // Arm may sign a return address in its top bits.
  registers.pc = (values[program.return_register] & ((Address{1} << 48) - 1)) - 1;
  return true;
}

}  // namespace gpuguard
