//! Ends a stage's loops after a number of turns. In a browser, one that never ended would freeze the editor of
//! everyone who has the level open.

use wesl::syntax::{CompoundStatement, GlobalDeclaration, Statement, TranslationUnit};

/// Of all loops together, for one vertex or pixel.
const TURNS_MAX: u32 = 2048;
const COUNTER: &str = "setdress_loop_turns";

pub(crate) fn limit_loops(unit: &mut TranslationUnit) {
    let guard = format!("{{ {COUNTER} += 1u; if {COUNTER} > {TURNS_MAX}u {{ break; }} }}");
    let guard: Statement = guard.parse().expect("the guard is valid");
    for declaration in &mut unit.global_declarations {
        if let GlobalDeclaration::Function(function) = declaration.node_mut() {
            add_guards(&mut function.body, &guard);
        }
    }
    let counter: GlobalDeclaration = format!("var<private> {COUNTER}: u32;").parse().expect("it is valid");
    unit.global_declarations.push(counter.into());
}

fn add_guards(block: &mut CompoundStatement, guard: &Statement) {
    let add_to_loop = |body: &mut CompoundStatement| {
        add_guards(body, guard);
        body.statements.insert(0, guard.clone().into());
    };
    for statement in &mut block.statements {
        match statement.node_mut() {
            Statement::For(it) => add_to_loop(&mut it.body),
            Statement::While(it) => add_to_loop(&mut it.body),
            Statement::Loop(it) => {
                add_to_loop(&mut it.body);
                if let Some(continuing) = &mut it.continuing {
                    add_guards(&mut continuing.body, guard);
                }
            }
            Statement::Compound(inner) => add_guards(inner, guard),
            Statement::Switch(it) => {
                for clause in &mut it.clauses {
                    add_guards(&mut clause.body, guard);
                }
            }
            Statement::If(it) => {
                add_guards(&mut it.if_clause.body, guard);
                for clause in &mut it.else_if_clauses {
                    add_guards(&mut clause.body, guard);
                }
                if let Some(clause) = &mut it.else_clause {
                    add_guards(&mut clause.body, guard);
                }
            }
            _ => {}
        }
    }
}
