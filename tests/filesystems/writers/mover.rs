//! A writer that changes names: it renames, replaces, rotates, deletes and remakes, and changes types.

use super::{Area, Outcome, Writer};
use crate::ledger::{Id, Ledger, Place};

const FOLDERS: usize = 2;
const FILES: usize = 8;
const LENGTHS: [usize; 4] = [20, 700, 4096, 9000];

pub struct Mover {
    area: Area,
    with_links: bool,
    /// Directories that stay. One sorts first and one last, so that a move can cross the walk either way.
    shelves: [Id; 2],
    /// Directories that move between the shelves.
    folders: Vec<Id>,
    files: Vec<Id>,
    /// Is by turns a file or link, and a directory that holds `child`.
    changing: Id,
    child: Option<Id>,
    /// Always has something under its name: a file or a link.
    replaced: Id,
    names_used: u32,
}

impl Mover {
    pub fn new(mut area: Area, with_links: bool) -> Outcome<Self> {
        let first = area.make_directory(Place::inside(Ledger::TOP, "a"))?;
        let last = area.make_directory(Place::inside(Ledger::TOP, "z"))?;
        let changing = area.make_file(Place::inside(Ledger::TOP, "changing"), LENGTHS[0])?;
        let replaced = area.make_file(Place::inside(Ledger::TOP, "replaced"), LENGTHS[0])?;
        let mut mover = Self {
            area,
            with_links,
            shelves: [first, last],
            folders: Vec::new(),
            files: Vec::new(),
            changing,
            child: None,
            replaced,
            names_used: 0,
        };
        for _ in 0..FOLDERS {
            let place = mover.place_on_a_shelf();
            mover.folders.push(mover.area.make_directory(place)?);
        }
        for _ in 0..FILES {
            let place = mover.place_for_a_file();
            let file = mover.make_file(place)?;
            mover.files.push(file);
        }
        Ok(mover)
    }

    fn new_place(&mut self, parent: Id) -> Place {
        self.names_used += 1;
        let letter = self.area.random.pick(&['b', 'm', 'y']);
        Place::inside(parent, format!("{letter}{}", self.names_used))
    }

    fn place_on_a_shelf(&mut self) -> Place {
        let shelf = self.area.random.pick(&self.shelves);
        self.new_place(shelf)
    }

    fn place_for_a_file(&mut self) -> Place {
        let parent = self.area.random.pick(&[&self.shelves[..], &self.folders].concat());
        self.new_place(parent)
    }

    fn make_file(&mut self, place: Place) -> Outcome<Id> {
        let length = self.area.random.pick(&LENGTHS);
        self.area.make_file(place, length)
    }

    fn make_file_or_link(&mut self, place: Place) -> Outcome<Id> {
        if self.with_links && self.area.random.below(2) == 0 {
            return self.area.make_link(place);
        }
        self.make_file(place)
    }

    fn rename_file(&mut self) -> Outcome {
        let file = self.area.random.pick(&self.files);
        let place = self.place_for_a_file();
        self.area.rename(file, place)
    }

    fn rename_folder(&mut self) -> Outcome {
        let folder = self.area.random.pick(&self.folders);
        let place = self.place_on_a_shelf();
        self.area.rename(folder, place)
    }

    /// As a log is rotated: one file moves away, and another takes its name.
    fn rotate(&mut self) -> Outcome {
        let index = self.area.random.below(FILES);
        let freed = self.area.ledger.place(self.files[index]);
        let place = self.place_for_a_file();
        self.area.rename(self.files[index], place)?;
        self.area.rename(self.files[(index + 1) % FILES], freed)
    }

    fn delete_and_remake(&mut self) -> Outcome {
        let index = self.area.random.below(FILES);
        let place = self.area.ledger.place(self.files[index]);
        self.area.remove(self.files[index])?;
        self.files[index] = self.make_file(place)?;
        Ok(())
    }

    fn replace(&mut self) -> Outcome {
        let temporary = self.new_place(Ledger::TOP);
        let new = self.make_file_or_link(temporary)?;
        self.area.replace(self.replaced, new)
    }

    fn change_type(&mut self) -> Outcome {
        let place = self.area.ledger.place(self.changing);
        if let Some(child) = self.child.take() {
            // Deleted where it is while a reader has it open, FUSE would keep it in the directory under a hidden name.
            let outside = self.new_place(Ledger::TOP);
            self.area.rename(child, outside)?;
            self.area.remove(child)?;
            self.area.remove(self.changing)?;
            self.changing = self.make_file_or_link(place)?;
        } else {
            self.area.remove(self.changing)?;
            self.changing = self.area.make_directory(place)?;
            self.child = Some(self.make_file(Place::inside(self.changing, "child"))?);
        }
        Ok(())
    }
}

impl Writer for Mover {
    fn area(&mut self) -> &mut Area {
        &mut self.area
    }

    fn step(&mut self) -> Outcome {
        let changes = [
            Self::rename_file,
            Self::rename_folder,
            Self::rotate,
            Self::delete_and_remake,
            Self::replace,
            Self::change_type,
        ];
        let change = self.area.random.pick(&changes);
        change(self)
    }
}
