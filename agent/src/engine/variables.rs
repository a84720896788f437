//! The source variables of a stopped wave: on request, and as part of a stop.

use std::sync::Arc;

use super::Engine;
use super::condition::is_built_in;
use super::inspection::Inspection;
use crate::code::variables::View;
use crate::dbgapi::WaveId;
use crate::expr::Condition;
use crate::model::stop::{Reason, Stop};
use crate::model::variable::Variable;
use crate::{Error, Result, Show};

/// Where a held wave was reported. Its pc alone does not tell, since a trap moves that on.
#[derive(Clone)]
pub(crate) struct Standpoint {
    wave: WaveId,
    pc: u64,
    reason: Reason,
    calls: Arc<[u64]>,
}

impl Standpoint {
    pub(crate) fn of(wave: WaveId, stop: &Stop) -> Self {
        Self {
            wave,
            pc: stop.pc.0,
            reason: stop.reason,
            calls: Arc::clone(&stop.calls),
        }
    }
}

impl Engine {
    /// Gives `job` the wave's variables, from the innermost frame that is the user's.
    pub(super) fn view<T>(
        &mut self,
        wave: WaveId,
        stop: &Stop,
        job: impl FnOnce(View) -> Result<T>,
    ) -> Result<T> {
        let layout = self.layout_of(wave)?;
        // The pc of a trap that ends its function is outside that.
        let located = [0, 4].into_iter().find_map(|back| {
            let pc = stop.pc.0.wrapping_sub(back);
            self.objects
                .locate(pc)
                .map(|(code, at)| (&**code, pc.wrapping_sub(at)))
        });
        let (code, bias) = located.unzip();
        let mut inspection = Inspection::new(self, (wave, stop), layout, bias.unwrap_or(0));
        job(View::new(code, &mut inspection, &stop.calls)?)
    }

    /// A held wave as it is now, which differs from its stop if it has been written to.
    pub(super) fn read_again(&mut self, at: &Standpoint) -> Result<(WaveId, Stop)> {
        let mut stop = self.capture(at.wave, at.pc, at.reason)?;
        stop.calls = Arc::clone(&at.calls);
        Ok((at.wave, stop))
    }

    pub(crate) fn view_frame<T>(
        &mut self,
        at: &Standpoint,
        frame: usize,
        job: impl FnOnce(View) -> Result<T>,
    ) -> Result<T> {
        let (wave, stop) = self.read_again(at)?;
        let result = self.view(wave, &stop, |view| job(view.in_frame(frame)?));
        self.caches.forget_lds();
        result
    }

    /// Adds the expressions that `show` names, and the locals if it asks for them.
    pub(super) fn add_variables(
        &mut self,
        wave: WaveId,
        stop: &mut Stop,
        show: &Show,
    ) -> Result<()> {
        let mut wanted = Vec::new();
        for expression in &show.expressions {
            wanted.extend((!self.is_register(expression.text())?).then_some(expression));
        }
        if wanted.is_empty() && !show.locals {
            return Ok(());
        }
        stop.show_values = true;
        let (named, locals) = self.view(wave, stop, |mut view| {
            let named: Vec<_> = wanted.iter().map(|it| shown(&mut view, it)).collect();
            Ok((named, show.locals.then(|| view.with_locals().locals())))
        })?;
        for (expression, variables) in wanted.into_iter().zip(named) {
            match variables {
                Ok(variables) => add(stop, &variables),
                Err(error) => drop(
                    stop.unavailable
                        .insert(expression.text().into(), error.to_string()),
                ),
            }
        }
        match locals {
            Some(Ok(locals)) => add(stop, &locals),
            Some(Err(error)) => drop(stop.unavailable.insert("locals".into(), error.to_string())),
            None => {}
        }
        Ok(())
    }

    /// Adds the arguments and locals. What goes wrong with that must not cost a fault its report.
    pub(super) fn add_locals(&mut self, wave: WaveId, stop: &mut Stop) {
        if let Ok(locals) = self.view(wave, stop, |view| view.with_locals().locals()) {
            add(stop, &locals);
        }
    }

    /// Refuses a name in `show` that is no register and that no loaded code has. Code that is still
    /// to come may have any name but a register's.
    pub(super) fn check_show(&mut self, show: &Show, awaits_code: bool) -> Result<()> {
        for name in &show.registers {
            let number = name
                .strip_prefix(['s', 'v', 'a'])
                .and_then(|it| it.parse::<u32>().ok());
            let is_listed = show.expressions.iter().any(|it| it.text() == &**name);
            if !is_listed || (number.is_some_and(|it| it > 100) && !self.is_source_name(name)) {
                self.check_register(name)?;
            }
        }
        for expression in show.expressions.iter().filter(|_| !awaits_code) {
            if let Some(name) =
                self.unknown_name(expression, &|engine, name| engine.is_source_name(name))?
            {
                return Err(Error::input(format!(
                    "this GPU has no register `{name}`, and the code has no variable of that name; registers are like s4, v0, a0, exec, vcc, m0, pc and status"
                )));
            }
        }
        Ok(())
    }

    /// Whether the runtime has loaded any code but its own.
    pub(super) fn has_user_code(&self) -> bool {
        self.objects()
            .filter_map(|object| object.code())
            .any(|code| !code.is_the_runtimes())
    }

    /// Whether some loaded code has a variable, or a site's value, of this name.
    pub(super) fn is_source_name(&self, name: &str) -> bool {
        self.objects()
            .filter_map(|object| object.code())
            .any(|code| {
                let mut recorded = code.sites().iter().flat_map(|site| &site.values);
                recorded.any(|value| value.name == name) || code.has_variable(name)
            })
    }

    /// The first name in `expression` that is not built in, nor a register, nor `known`.
    fn unknown_name(
        &mut self,
        expression: &Condition,
        known: &dyn Fn(&Self, &str) -> bool,
    ) -> Result<Option<String>> {
        self.learn_registers()?;
        let known =
            |name: &str| is_built_in(name) || self.knows_register(name) || known(self, name);
        Ok(expression
            .unknown_name(&known)
            .map(|found| found.0.to_owned()))
    }
}

/// An expression, and for a kernel's parameter that is gone, what it was launched with.
fn shown(view: &mut View, expression: &Condition) -> Result<Vec<Variable>> {
    let variable = view.evaluate(expression)?;
    let is_name = expression.root_name() == Some(expression.text());
    let at_entry =
        (is_name && variable.is_optimised_out() && view.is_kernel_parameter(expression.text()))
            .then(|| view.evaluate(&format!("{expression}@entry").parse()?));
    Ok([variable]
        .into_iter()
        .chain(at_entry.and_then(Result::ok))
        .collect())
}

fn add(stop: &mut Stop, variables: &[Variable]) {
    for variable in variables {
        variable.flatten(&mut stop.values, &mut stop.unavailable);
    }
}
