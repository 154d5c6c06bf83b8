//! Takes a picture of the top of the page, at a size that models read without scaling it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_sdk::Result;
use serde_json::json;

use crate::tab::Tab;

const WIDTH: u64 = 1280;
const WINDOW_HEIGHT: u64 = 800;
const MAX_HEIGHT: u64 = 1560;
/// A larger PNG has photos in it, for which JPEG is better.
const MAX_PNG_BYTES: usize = 750_000;

pub struct Screenshot {
    pub caption: String,
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

/// Gives the tab the size of a laptop's window. Call it before the page loads.
pub fn size_window(tab: &mut Tab<'_>) -> Result<()> {
    let window =
        json!({"width": WIDTH, "height": WINDOW_HEIGHT, "deviceScaleFactor": 1, "mobile": false});
    tab.ask("Emulation.setDeviceMetricsOverride", window).map(drop)
}

pub fn take(tab: &mut Tab<'_>) -> Result<Screenshot> {
    let metrics = tab.ask("Page.getLayoutMetrics", json!({}))?;
    let page_height = metrics["cssContentSize"]["height"].as_f64().unwrap_or_default() as u64;
    let height = page_height.clamp(WINDOW_HEIGHT, MAX_HEIGHT);
    let mut caption = format!("Screenshot: {WIDTH}x{height} pixels");
    if page_height > height {
        caption += &format!(", the top of a page that is {page_height} high");
    }
    let (media_type, bytes) = match capture(tab, "png", height)? {
        png if png.len() <= MAX_PNG_BYTES => ("image/png", png),
        _ => ("image/jpeg", capture(tab, "jpeg", height)?),
    };
    Ok(Screenshot { caption: caption + ".", media_type, bytes })
}

fn capture(tab: &mut Tab<'_>, format: &str, height: u64) -> Result<Vec<u8>> {
    let clip = json!({"x": 0, "y": 0, "width": WIDTH, "height": height, "scale": 1});
    let request = json!({"format": format, "clip": clip, "captureBeyondViewport": true});
    let captured = tab.ask("Page.captureScreenshot", request)?;
    Ok(STANDARD.decode(captured["data"].as_str().unwrap_or_default())?)
}
