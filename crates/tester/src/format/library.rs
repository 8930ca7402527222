//! The files that test files name. Each definition and mock file is read once in a run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use stepwell_asl::MachineType;
use stepwell_integrations::Mocks as LocalMocks;
use stepwell_interpreter::SizeLimits;
use stepwell_json::Value;

use crate::definition::Definition;
use crate::document::{Document, Field, ReadFile, Reading};

pub struct Library {
    pub read_file: ReadFile,
    pub limits: SizeLimits,
    pub definitions: Vec<Rc<Definition>>,
    /// By canonical path, and whether it is Express.
    definition_files: HashMap<(PathBuf, bool), Rc<Definition>>,
    mock_files: HashMap<PathBuf, Rc<LocalMocks>>,
}

/// Where a test file's paths start from.
#[derive(Clone, Copy)]
pub struct Folder<'a> {
    pub test_file: &'a Path,
    pub read_file: ReadFile,
    pub limits: SizeLimits,
}

impl Folder<'_> {
    fn path(self, field: Field<'_>) -> Reading<PathBuf> {
        Ok(self.test_file.parent().unwrap_or(Path::new("")).join(field.text()?))
    }

    fn identity(self, field: Field<'_>) -> Reading<PathBuf> {
        self.path(field).map(|path| path.canonicalize().unwrap_or(path))
    }

    /// Makes something of the file that `field` names.
    pub fn read<T>(
        self,
        field: Field<'_>,
        make: impl FnOnce(&Path, &str) -> Result<T, String>,
    ) -> Reading<T> {
        let path = self.path(field)?;
        let made = (self.read_file)(&path).and_then(|text| make(&path, text.trim_start_matches('\u{feff}')));
        made.map_err(|problem| field.problem(problem))
    }

    pub fn value(self, field: Field<'_>) -> Reading<Value> {
        self.read(field, |path, text| Ok(Document::parse(path, text, self.limits)?.root().value()))
    }
}

impl Library {
    pub fn new(read_file: ReadFile, limits: SizeLimits) -> Self {
        Self {
            read_file,
            limits,
            definitions: Vec::new(),
            definition_files: HashMap::new(),
            mock_files: HashMap::new(),
        }
    }

    /// `field` is a file's name, or the definition itself.
    pub(super) fn definition(
        &mut self,
        folder: Folder<'_>,
        field: Field<'_>,
        machine_type: MachineType,
    ) -> Reading<Rc<Definition>> {
        if field.is_object() {
            let label = folder.test_file.display().to_string();
            let definition = Definition::of_json(label, &field.value().to_string(), machine_type);
            return Ok(self.keep(definition.map_err(|problem| field.problem(problem))?));
        }
        let key = (folder.identity(field)?, machine_type == MachineType::Express);
        if let Some(known) = self.definition_files.get(&key) {
            return Ok(Rc::clone(known));
        }
        let definition =
            self.keep(folder.read(field, |path, text| Definition::of_file(path, text, machine_type))?);
        self.definition_files.insert(key, Rc::clone(&definition));
        Ok(definition)
    }

    fn keep(&mut self, definition: Definition) -> Rc<Definition> {
        let definition = Rc::new(definition);
        self.definitions.push(Rc::clone(&definition));
        definition
    }

    pub(super) fn mock_file(&mut self, folder: Folder<'_>, field: Field<'_>) -> Reading<Rc<LocalMocks>> {
        let key = folder.identity(field)?;
        if let Some(known) = self.mock_files.get(&key) {
            return Ok(Rc::clone(known));
        }
        let mocks = Rc::new(folder.read(field, |path, text| {
            LocalMocks::parse(text).map_err(|problem| format!("{}: {problem}", path.display()))
        })?);
        self.mock_files.insert(key, Rc::clone(&mocks));
        Ok(mocks)
    }
}
