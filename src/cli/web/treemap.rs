//! Laying out a treemap: tiles whose areas are as their weights, and that are about square.

/// The shape that the picture usually has.
const WIDTH: f64 = 2.6;
const HEIGHT: f64 = 1.0;

/// In percent of the picture's width and height.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tile {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// The squarified layout. `weights` are above zero, with the largest first.
pub(super) fn tiles(weights: &[u64]) -> Vec<Tile> {
    let total: f64 = weights.iter().map(|weight| *weight as f64).sum();
    let areas: Vec<f64> = weights.iter().map(|weight| *weight as f64 / total * WIDTH * HEIGHT).collect();
    let mut free = Tile { x: 0.0, y: 0.0, width: WIDTH, height: HEIGHT };
    let mut tiles = Vec::new();
    while tiles.len() < areas.len() {
        // A strip along the shorter side takes tiles for as long as that makes them squarer.
        let rest = &areas[tiles.len()..];
        let side = free.width.min(free.height).max(f64::EPSILON);
        let mut count = 1;
        while count < rest.len() && worst_ratio(&rest[..count + 1], side) <= worst_ratio(&rest[..count], side) {
            count += 1;
        }
        let thickness = rest[..count].iter().sum::<f64>() / side;
        let is_upright = free.width >= free.height;
        let mut along = 0.0;
        for area in &rest[..count] {
            let length = area / thickness;
            tiles.push(if is_upright {
                Tile { x: free.x, y: free.y + along, width: thickness, height: length }
            } else {
                Tile { x: free.x + along, y: free.y, width: length, height: thickness }
            });
            along += length;
        }
        if is_upright {
            free.x += thickness;
            free.width -= thickness;
        } else {
            free.y += thickness;
            free.height -= thickness;
        }
    }
    tiles.into_iter().map(in_percent).collect()
}

fn in_percent(tile: Tile) -> Tile {
    let across = 100.0 / WIDTH;
    let down = 100.0 / HEIGHT;
    Tile { x: tile.x * across, y: tile.y * down, width: tile.width * across, height: tile.height * down }
}

/// How far from square the worst tile of a strip is.
fn worst_ratio(areas: &[f64], side: f64) -> f64 {
    let thickness = areas.iter().sum::<f64>() / side;
    let square = thickness * thickness;
    areas.iter().map(|area| (area / square).max(square / area)).fold(1.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_have_their_share_of_the_picture_and_do_not_overlap() {
        let weights = [600, 200, 100, 60, 30, 9, 1];
        let tiles = tiles(&weights);
        for (at, (tile, weight)) in tiles.iter().zip(weights).enumerate() {
            assert!((tile.width * tile.height / 10.0 - weight as f64).abs() < 1e-6, "{tile:?}");
            assert!(tile.x + tile.width < 100.001 && tile.y + tile.height < 100.001, "{tile:?}");
            for later in &tiles[at + 1..] {
                assert!(later.x > tile.x + tile.width - 1e-6 || later.y > tile.y + tile.height - 1e-6);
            }
        }
    }
}
