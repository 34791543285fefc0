//! Blobs that cannot be what their fields need, such as an image that is cut off.

use std::collections::BTreeMap;

use setdress_blob::Form;
use setdress_model::{BlobHash, Id, Level, Object, Write, field};
use setdress_protocol::api::Problem;

/// What the writes make of each asset that they give a blob.
pub(super) fn written_assets(level: &Level, writes: &[Write]) -> impl Iterator<Item = (Id, Object)> + use<> {
    let mut assets = BTreeMap::<Id, Object>::new();
    for write in writes.iter().filter(|write| Form::is_needed_by(&write.field)) {
        assets.insert(write.object, level.own_fields(write.object).only(&[field::KIND, field::NAME]));
    }
    for write in writes {
        if let Some((asset, value)) = assets.get_mut(&write.object).zip(write.value.clone()) {
            *asset = asset.with(write.field.clone(), value);
        }
    }
    assets.into_iter()
}

/// What is wrong with the blobs of these objects, each under its object's name.
pub fn blob_faults(
    objects: impl Iterator<Item = (Id, Object)>,
    form: impl Fn(&BlobHash) -> setdress_store::Result<Option<Form>>,
) -> Result<Vec<String>, Problem> {
    placed_faults(objects, form, &BTreeMap::new())
}

/// The same, after each blob's place in the file if that is known.
pub(super) fn placed_faults(
    objects: impl Iterator<Item = (Id, Object)>,
    form: impl Fn(&BlobHash) -> setdress_store::Result<Option<Form>>,
    places: &BTreeMap<BlobHash, String>,
) -> Result<Vec<String>, Problem> {
    let mut faults = Vec::new();
    for (id, object) in objects.filter(|(_, object)| object.kind() != Some(setdress_model::Kind::Node)) {
        for (field, value) in object.fields().filter(|(field, _)| Form::is_needed_by(field)) {
            let mut hashes = Vec::new();
            value.for_each_leaf(&mut |leaf| hashes.extend(leaf.as_blob()));
            for hash in hashes {
                if let Some(why) = form(&hash)?.and_then(|form| form.check(&field).err()) {
                    let kind = object.kind().map_or("object", setdress_model::Kind::name);
                    faults.push(match (places.get(&hash), object.name()) {
                        (Some(place), "") => format!("{place} {why}"),
                        (Some(place), name) => format!("{place} of the {kind} {name:?} {why}"),
                        (None, "") => format!("the {field} of the {kind} {id} {why}"),
                        (None, name) => format!("the {field} of the {kind} {name:?} {why}"),
                    });
                }
            }
        }
    }
    faults.sort_unstable();
    Ok(faults)
}
