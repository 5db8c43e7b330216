//! What the analysis knows about the shell at one point of a script.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::command::ResolvedPath;
use super::value::Value;

/// The interpreter clones the state for each branch, so the fields use `Rc` to make a clone cheap.
#[derive(Clone, PartialEq)]
pub struct ShellState {
    /// The directories that the shell may be in, the most likely first.
    pub directories: Rc<[ResolvedPath]>,
    /// The variables and positional parameters that the script has set.
    pub variables: Rc<BTreeMap<Rc<str>, Rc<Variable>>>,
    /// False after `exit`, and on the failure branch of a command that cannot fail.
    pub is_reachable: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Variable {
    /// The values that the variable may have.
    pub values: Vec<Value>,
    /// True if the script has not set the variable on every control-flow path to this point.
    pub may_be_inherited: bool,
    pub is_exported: bool,
}

impl ShellState {
    pub fn new(directory: &str) -> Self {
        let directories = Rc::new([ResolvedPath::from_known(directory.into())]);
        Self { directories, variables: Rc::default(), is_reachable: true }
    }

    /// Returns true if both states share their data, which is much cheaper to test than equality.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.directories, &other.directories) && Rc::ptr_eq(&self.variables, &other.variables)
    }

    pub fn to_unreachable(&self) -> Self {
        Self { is_reachable: false, ..self.clone() }
    }

    /// Replaces the possible values of the variable `name`, which stays exported if it was.
    pub fn set_variable(&mut self, name: &str, values: Vec<Value>) {
        let is_exported = self.variables.get(name).is_some_and(|variable| variable.is_exported);
        self.insert_variable(name, Variable { values, may_be_inherited: false, is_exported });
    }

    pub fn insert_variable(&mut self, name: &str, variable: Variable) {
        Rc::make_mut(&mut self.variables).insert(name.into(), variable.into());
    }

    /// Returns the state after two branches join. The directories and values of `self` come first.
    pub fn merge_with(mut self, other: &Self) -> Self {
        if self.is_reachable != other.is_reachable {
            return if self.is_reachable { self } else { other.clone() };
        }
        if !Rc::ptr_eq(&self.directories, &other.directories) {
            self.directories = merge_lists(&self.directories, &other.directories).into();
        }
        if !Rc::ptr_eq(&self.variables, &other.variables) {
            let mut variables = BTreeMap::new();
            for name in self.variables.keys().chain(other.variables.keys()) {
                let merge = || merge_variables(self.variables.get(name), other.variables.get(name));
                variables.entry(name.clone()).or_insert_with(merge);
            }
            self.variables = variables.into();
        }
        self
    }

    /// Returns approximately how many bytes a pass over all variables and directories compares, without their text.
    pub fn estimate_table_size(&self) -> usize {
        let estimate_variable_size = |variable: &Rc<Variable>| size_of::<Variable>() + variable.values.len().pow(2);
        self.variables.values().map(estimate_variable_size).sum::<usize>() + self.directories.len().pow(2)
    }

    /// Returns approximately how many bytes of this state a merge with `other` compares and copies.
    pub fn estimate_merge_cost(&self, other: &Self) -> usize {
        let is_copied = |(name, variable): &(&Rc<str>, &Rc<Variable>)| match other.variables.get(*name) {
            Some(other_variable) => !Rc::ptr_eq(variable, other_variable),
            None => !variable.may_be_inherited,
        };
        let copied_values = self.variables.iter().filter(is_copied).flat_map(|(_, variable)| &variable.values);
        self.estimate_table_size() + copied_values.map(Value::estimate_size).sum::<usize>()
    }
}

/// Merges one variable of two branches. `None` means that the branch has not set the variable.
fn merge_variables(first: Option<&Rc<Variable>>, second: Option<&Rc<Variable>>) -> Rc<Variable> {
    match (first, second) {
        (Some(first), Some(second)) if Rc::ptr_eq(first, second) => first.clone(),
        (Some(first), Some(second)) => Rc::new(Variable {
            values: merge_lists(&first.values, &second.values),
            may_be_inherited: first.may_be_inherited || second.may_be_inherited,
            is_exported: first.is_exported || second.is_exported,
        }),
        (Some(variable), None) | (None, Some(variable)) if variable.may_be_inherited => variable.clone(),
        (Some(variable), None) | (None, Some(variable)) => {
            Rc::new(Variable { may_be_inherited: true, ..Variable::clone(variable) })
        }
        (None, None) => Rc::default(),
    }
}

/// Returns the items of `first`, followed by those of `second` that are not in `first`.
pub fn merge_lists<Item: Clone + PartialEq>(first: &[Item], second: &[Item]) -> Vec<Item> {
    first.iter().chain(second.iter().filter(|item| !first.contains(item))).cloned().collect()
}
