//! The names of functions. Lua keeps none, so one pass over a function's code follows each closure
//! that it makes to the first variable or field that receives it.

use super::disassembly::literal;
use super::function::Function;
use super::layout::Constant;
use super::opcode::Instruction;
use super::opcode::Opcode::*;
use crate::identifier::is_identifier;

/// The most steps that a name such as `a.b.c` is followed through.
const DEEPEST: usize = 16;
/// The most bytes of a name. Any number of functions and instructions can repeat a long one.
const LONGEST: usize = 255;

/// What a register is known to hold: an index into `Tracer::values`.
type Id = usize;
const UNKNOWN: Id = 0;

#[derive(Clone, Copy)]
enum Value<'a> {
    Unknown,
    Constant(Constant<'a>),
    Variable(&'a [u8]),
    Field {
        table: Id,
        key: Id,
    },
    /// A table or closure that this function makes, and the place where it first went.
    Made {
        place: Id,
    },
}

struct Tracer<'a> {
    function: &'a Function<'a>,
    shows_literals: bool,
    values: Vec<Value<'a>>,
    /// The locals in scope, by register, with the pc at which each ends.
    locals: Vec<(Id, u32)>,
    /// How many of the function's locals have come into scope.
    declared: usize,
    registers: Vec<Id>,
    closures: Vec<Id>,
}

/// The name of each function that `function` contains; empty for one that has none.
///
/// Without `shows_literals`, a name such as `t["a b"]` or `t[7]` becomes `t[?]`. The caller has
/// checked the function's count of children against the size of its chunk.
pub(super) fn of_children(function: &Function, shows_literals: bool) -> Vec<Vec<u8>> {
    if function.children == 0 {
        return Vec::new();
    }
    let mut tracer = Tracer {
        function,
        shows_literals,
        values: vec![Value::Unknown],
        locals: Vec::new(),
        declared: 0,
        registers: Vec::new(),
        closures: vec![UNKNOWN; function.children as usize],
    };
    for (pc, instruction) in function.instructions() {
        tracer.update_scope(pc);
        tracer.step(pc, instruction);
    }
    let name = |&closure| {
        let name = tracer.spell(closure, DEEPEST);
        name[..name.len().min(LONGEST)].to_vec()
    };
    tracer.closures.iter().map(name).collect()
}

impl<'a> Tracer<'a> {
    fn update_scope(&mut self, pc: u32) {
        while let Some(local) =
            self.function.locals.get(self.declared).filter(|local| local.start <= pc)
        {
            self.declared += 1;
            // The last local of a block starts and ends at once, and its neighbours still hold
            // their registers.
            if local.end > pc {
                self.end_locals(pc);
            }
            // Lua's own locals have names such as `(for state)`.
            let variable = if local.name.starts_with(b"(") {
                UNKNOWN
            } else {
                self.add(Value::Variable(local.name))
            };
            self.store(self.read(self.locals.len() as u32), variable);
            self.locals.push((variable, local.end));
        }
        self.end_locals(pc);
    }

    fn end_locals(&mut self, pc: u32) {
        while self.locals.pop_if(|&mut (_, end)| end <= pc).is_some() {}
    }

    fn step(&mut self, pc: u32, instruction: Instruction) {
        let (a, b, c) = (instruction.a(), instruction.b(), instruction.c());
        let result = match instruction.opcode() {
            MOVE => self.read(b),
            LOADI => self.integer(instruction.sbx()),
            LOADK => self.constant(instruction.bx()),
            LOADKX => self.constant(self.function.extra_argument(pc)),
            GETUPVAL => self.upvalue(b),
            GETTABUP | GETTABLE | GETI | GETFIELD => self.field(instruction, b, c),
            NEWTABLE => self.add(Value::Made { place: UNKNOWN }),
            CLOSURE => {
                let closure = self.add(Value::Made { place: UNKNOWN });
                if let Some(child) = self.closures.get_mut(instruction.bx() as usize) {
                    *child = closure;
                }
                closure
            }
            SETUPVAL => {
                let upvalue = self.upvalue(b);
                return self.store(self.read(a), upvalue);
            }
            SETTABUP | SETTABLE | SETI | SETFIELD => {
                let value = if instruction.k() { UNKNOWN } else { self.read(c) };
                let field = self.field(instruction, a, b);
                return self.store(value, field);
            }
            SETLIST => return self.set_list(pc, instruction),
            CALL => {
                // `Class = setmetatable({ ... }, Base)` names the table.
                let passes_through = self.is_setmetatable(self.read(a));
                let result = if passes_through { self.read(a + 1) } else { UNKNOWN };
                self.registers.truncate(a as usize);
                result
            }
            LOADNIL | VARARG | SELF if a as usize >= self.locals.len() => {
                return self.registers.truncate(a as usize);
            }
            MMBIN | MMBINI | MMBINK | CLOSE | TBC | JMP | RETURN | RETURN0 | RETURN1 | EXTRAARG => {
                return;
            }
            opcode if opcode.is_test() => return,
            _ => UNKNOWN,
        };
        self.write(a, result);
    }

    fn set_list(&mut self, pc: u32, instruction: Instruction) {
        let extra = if instruction.k() { self.function.extra_argument(pc) } else { 0 };
        let before = i64::from(extra) * 256 + i64::from(instruction.c());
        let first = instruction.a();
        let table = self.read(first);
        // No count stands for all up to the results of a final call.
        let all = (self.registers.len() as u32).saturating_sub(first + 1);
        for item in 1..=Some(instruction.b()).filter(|&count| count > 0).unwrap_or(all) {
            let value = self.read(first + item);
            if matches!(self.values[value], Value::Made { place: UNKNOWN }) {
                let key = self.integer(before + i64::from(item));
                let field = self.add(Value::Field { table, key });
                self.store(value, field);
            }
        }
        // The items are used up, so a run of these instructions cannot add values for them again.
        self.registers.truncate(first as usize + 1);
    }

    /// The field that a get or set instruction reaches through these two operands.
    fn field(&mut self, instruction: Instruction, table: u32, key: u32) -> Id {
        let (table, key) = match instruction.opcode() {
            GETTABUP | SETTABUP => (self.upvalue(table), self.constant(key)),
            GETFIELD | SETFIELD => (self.read(table), self.constant(key)),
            GETI | SETI => (self.read(table), self.integer(key.into())),
            _ => (self.read(table), self.read(key)),
        };
        self.add(Value::Field { table, key })
    }

    fn is_setmetatable(&self, callee: Id) -> bool {
        let last = match self.values[callee] {
            Value::Field { key, .. } => self.values[key],
            other => other,
        };
        matches!(
            last,
            Value::Variable(b"setmetatable") | Value::Constant(Constant::String(b"setmetatable"))
        )
    }

    fn read(&self, register: u32) -> Id {
        let local = self.locals.get(register as usize).map(|(variable, _)| variable);
        *local.or(self.registers.get(register as usize)).unwrap_or(&UNKNOWN)
    }

    fn write(&mut self, register: u32, value: Id) {
        let register = register as usize;
        if let Some(&(variable, _)) = self.locals.get(register) {
            return self.store(value, variable);
        }
        self.registers.resize(self.registers.len().max(register + 1), UNKNOWN);
        self.registers[register] = value;
    }

    /// Notes that `value` goes to `place`, unless it has one already or `place` is inside it.
    fn store(&mut self, value: Id, place: Id) {
        let mut owners = std::iter::successors(Some(place), |&id| match self.values[id] {
            Value::Field { table: owner, .. } | Value::Made { place: owner } => Some(owner),
            _ => None,
        });
        if matches!(self.values[value], Value::Made { place: UNKNOWN })
            && !owners.by_ref().take(DEEPEST).any(|owner| owner == value)
        {
            self.values[value] = Value::Made { place };
        }
    }

    fn add(&mut self, value: Value<'a>) -> Id {
        self.values.push(value);
        self.values.len() - 1
    }

    fn integer(&mut self, value: i64) -> Id {
        self.add(Value::Constant(Constant::Integer(value)))
    }

    fn constant(&mut self, index: u32) -> Id {
        let constant = self.function.constants.get(index as usize);
        constant.map_or(UNKNOWN, |&constant| self.add(Value::Constant(constant)))
    }

    fn upvalue(&mut self, index: u32) -> Id {
        let name = self.function.upvalues.get(index as usize);
        name.map_or(UNKNOWN, |name| self.add(Value::Variable(name)))
    }

    /// The expression for a value; empty if there is none. A field of a table that has no name, or
    /// of the globals, is just its key.
    fn spell(&self, id: Id, depth: usize) -> Vec<u8> {
        match self.values[id] {
            _ if depth == 0 => Vec::new(),
            Value::Unknown | Value::Constant(_) | Value::Variable(b"_ENV") => Vec::new(),
            Value::Variable(name) => name.to_vec(),
            Value::Made { place } => self.spell(place, depth - 1),
            Value::Field { table, key } => {
                let mut name = self.spell(table, depth - 1);
                let index = match self.values[key] {
                    Value::Constant(Constant::String(key)) if is_identifier(key) => {
                        let dot: &[u8] = if name.is_empty() { b"" } else { b"." };
                        return [&name, dot, key].concat();
                    }
                    Value::Constant(key @ Constant::String(_)) if self.shows_literals => {
                        literal(&key)
                    }
                    _ if name.is_empty() => return name,
                    Value::Constant(key) if self.shows_literals => literal(&key),
                    Value::Variable(key) if !key.is_empty() => key.to_vec(),
                    _ => b"?".to_vec(),
                };
                name.extend([b"[", &index[..], b"]"].concat());
                name
            }
        }
    }
}
