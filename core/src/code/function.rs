//! Functions and the calls between them. Each is decoded when it is first asked about.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use super::barrier::Analysis;
use super::flow::Body;
use super::{CodeObject, Kernel, names};

/// A kernel or a device function. No two overlap.
pub struct Function {
    /// Mangled; empty where the object was stripped.
    pub symbol: String,
    pub address: u64,
    pub size: u64,
    body: OnceLock<Option<Body>>,
    pub(super) analysis: OnceLock<Analysis>,
}

impl Function {
    fn new(symbol: &str, address: u64) -> Self {
        Self {
            symbol: symbol.to_owned(),
            address,
            size: 0,
            body: OnceLock::new(),
            analysis: OnceLock::new(),
        }
    }

    /// Demangled, without parameters.
    pub fn name(&self) -> String {
        if self.symbol.is_empty() {
            format!("function@{:#x}", self.address)
        } else {
            names::plain(&self.symbol)
        }
    }
}

impl CodeObject {
    /// By address.
    pub fn functions(&self) -> &[Function] {
        self.functions.get_or_init(|| self.find_functions())
    }

    /// The function whose code holds `address`.
    pub fn function_at(&self, address: u64) -> Option<&Function> {
        let functions = self.functions();
        let function = functions
            [..functions.partition_point(|function| function.address <= address)]
            .last()?;
        (address - function.address < function.size).then_some(function)
    }

    /// The length of the instruction that starts at `address`, if one does.
    pub fn instruction_length(&self, address: u64) -> Option<u64> {
        let (_, body, index) = self.instruction_at(address)?;
        Some(body.instructions[index].length.into())
    }

    pub(super) fn instruction_at(&self, address: u64) -> Option<(&Function, &Body, usize)> {
        let function = self.function_at(address)?;
        let body = self.body(function)?;
        Some((function, body, body.index_of(address)?))
    }

    /// The first instruction that every wave which enters `function` runs.
    pub(super) fn start_of(&self, function: &Function) -> u64 {
        let kernel = self.kernel_starting_at(function.address);
        kernel.map_or(function.address, |kernel| kernel.start)
    }

    /// `None` for an architecture whose encodings are unknown.
    pub(super) fn body<'a>(&self, function: &'a Function) -> Option<&'a Body> {
        let decode = || {
            Some(Body::decode(
                self.generation()?,
                self.read(function.address, function.size)?,
                function.address,
                self.start_of(function),
            ))
        };
        function.body.get_or_init(decode).as_ref()
    }

    /// The function that starts at `address`, or that a slot of the GOT there points to.
    pub(super) fn callee(&self, address: u64) -> Option<&Function> {
        let slot = self
            .image
            .pointers
            .get(&address)
            .filter(|_| self.image.got.contains(&address));
        let address = slot.copied().unwrap_or(address);
        self.function_at(address)
            .filter(|function| function.address == address)
    }

    /// Every function that `kernel` may run. Errs towards too many.
    pub(super) fn reachable(&self, kernel: &Kernel) -> Vec<&Function> {
        let direct = self.referenced_from(vec![kernel.entry]);
        let mut calls = direct
            .iter()
            .filter_map(|function| self.body(function))
            .flat_map(|body| &body.calls);
        // The flag alone is too coarse: at -O0 any call sets it.
        if kernel.dynamic_stack
            && calls.any(|call| call.1.and_then(|target| self.callee(target)).is_none())
        {
            return self.referenced_from([self.address_taken(), vec![kernel.entry]].concat());
        }
        direct
    }

    pub(super) fn referenced_from(&self, mut pending: Vec<u64>) -> Vec<&Function> {
        let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
        while let Some(address) = pending.pop() {
            if let Some(function) = self.callee(address)
                && seen.insert(function.address)
            {
                found.push(function);
                pending.extend(self.body(function).iter().flat_map(|body| &body.references));
            }
        }
        found
    }

    /// What an indirect call may reach: addresses stored in data, or formed and not called.
    fn address_taken(&self) -> Vec<u64> {
        let in_data = self
            .image
            .pointers
            .iter()
            .filter(|(place, _)| !self.image.got.contains(place));
        let mut taken: Vec<u64> = in_data.map(|(_, &target)| target).collect();
        for body in self
            .functions()
            .iter()
            .filter_map(|function| self.body(function))
        {
            let called: BTreeSet<u64> = body.calls.iter().filter_map(|call| call.1).collect();
            taken.extend(
                body.references
                    .iter()
                    .filter(|address| !called.contains(address)),
            );
        }
        taken.retain(|&address| self.kernel_starting_at(address).is_none());
        taken
    }

    /// The addresses of the direct calls of `callee`.
    pub(super) fn calls_of(&self, callee: &Function) -> Vec<u64> {
        let mut found = Vec::new();
        for body in self
            .functions()
            .iter()
            .filter_map(|function| self.body(function))
        {
            for &(index, target) in &body.calls {
                if target
                    .and_then(|target| self.callee(target))
                    .is_some_and(|target| target.address == callee.address)
                {
                    found.push(body.instructions[index].address);
                }
            }
        }
        found
    }

    fn find_functions(&self) -> Vec<Function> {
        let named = self.image.functions.iter().map(|symbol| Function {
            size: symbol.size,
            ..Function::new(&symbol.symbol, symbol.address)
        });
        let kernels = self
            .kernels
            .iter()
            .map(|kernel| Function::new(&kernel.symbol, kernel.entry));
        let mut functions = self.bounded(named.chain(kernels).collect());
        if !self.image.stripped {
            return functions;
        }
        // Local functions start wherever other code, or data, points outside the named ones.
        let mut starts: BTreeSet<u64> = self.image.pointers.values().copied().collect();
        let mut gaps = Vec::new();
        for text in &self.image.text {
            let mut from = text.start;
            for function in functions
                .iter()
                .filter(|function| text.contains(&function.address))
            {
                gaps.push(from..function.address);
                from = function.address + function.size;
            }
            gaps.push(from..text.end);
        }
        gaps.retain(|gap| !gap.is_empty());
        for function in &functions {
            starts.extend(self.body(function).iter().flat_map(|body| &body.references));
        }
        for gap in &gaps {
            if let Some(generation) = self.generation()
                && let Some(code) = self.read(gap.start, gap.end - gap.start)
            {
                let body = Body::decode(generation, code, gap.start, gap.start);
                // The targets of long branches are among the references too.
                let is_start = |&&address: &&u64| {
                    body.index_of(address)
                        .is_none_or(|index| body.starts_function(index))
                };
                starts.extend(body.references.iter().filter(is_start));
            }
        }
        starts.retain(|start| gaps.iter().any(|gap| gap.contains(start)));
        functions.extend(starts.into_iter().map(|start| Function::new("", start)));
        self.bounded(functions)
    }

    /// Sorts, and ends each function at the next one or with its section. A size of 0 is unknown.
    fn bounded(&self, mut functions: Vec<Function>) -> Vec<Function> {
        functions.sort_by_key(|function| function.address);
        functions.dedup_by_key(|function| function.address);
        let mut next = u64::MAX;
        for function in functions.iter_mut().rev() {
            let section = self
                .image
                .text
                .iter()
                .find(|text| text.contains(&function.address));
            let room = section.map_or(0, |text| text.end.min(next) - function.address);
            function.size = if function.size == 0 {
                room
            } else {
                function.size.min(room)
            };
            next = function.address;
        }
        functions.retain(|function| function.size > 0);
        functions
    }
}
