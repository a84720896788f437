//! The probe's jobs on each of the newer chips, and in both sizes of wave.

use serde_json::{Value as Json, json};

use crate::common::{self, Chip, Finished};
use crate::support::{hex, kernel, line_of, run, stops};

/// A chip with two compute units or pairs of them, and how its kernels are compiled.
struct Setting {
    chip: Chip,
    /// `-m` options.
    features: &'static str,
}

impl Setting {
    fn lanes(&self) -> u32 {
        if self.features.contains("64") {
            64
        } else {
            self.chip.lanes()
        }
    }

    fn run(&self, subject: &str, options: &str) -> Finished {
        let gpu = self.chip.with_units(2);
        run(subject, &format!("{gpu} {} {options}", self.features), &[])
    }

    fn refuses_cooperation(&self) -> bool {
        self.chip.arch.starts_with("gfx110")
    }

    /// Two workgroups of 128, of which the second is held before the barrier.
    fn main_job(&self, launcher: &str) {
        let finished = self.run("grid-sync", &format!("--block 128 --launcher {launcher}"));
        if self.refuses_cooperation() {
            finished
                .exits(77)
                .says("does not debug cooperative launches");
            return;
        }
        let (result, lanes) = (finished.succeeds().json(), self.lanes());
        let (mechanism, place) = match self.chip.arch {
            "gfx1030" => ("gws", "gws"),
            _ => ("atomic", "grid-poll"),
        };
        let view = &result["barrier"];
        assert_eq!(view["mechanism"], mechanism);
        assert_eq!(view["workgroups"][1]["state"], "held");
        let waves = view["workgroups"][0]["waves"].as_array().unwrap();
        let mut places = vec!["grid-workgroup-barrier"; (128 / lanes) as usize];
        places[0] = place;
        assert_eq!(Vec::from_iter(waves.iter().map(|it| &it["place"])), places);
        let after = stops(&result, "location", "after-sync");
        assert_eq!(after.len(), 2 * places.len());
        for stop in after {
            let number = |it: &Json| u32::try_from(it.as_u64().unwrap()).unwrap();
            let first = 128 * number(&stop["workgroup"][0]) + lanes * number(&stop["wave"]);
            let expected = (first..first + lanes).map(|tid| 3 * ((tid + 128) % 256) + 7);
            assert_eq!(stop["values"]["neighbour"], Json::from_iter(expected));
        }
    }

    /// Every wave that fits has stopped before any may go on.
    fn spurious_waves(&self) {
        // Four SIMDs of 8 slots, or of 16 on a pair.
        let slots = 2 * 4 * 512 / self.chip.lanes();
        let script = format!(
            "break after-sleep
            wait {slots}
            lock on
            expect $resident == {slots}
            stepi 5
            expect $resident == {slots} && $stops == {slots}
            continue
            hold 50ms
            expect $resident == {slots} - 1 && $stops == {slots}"
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, script).unwrap();
        let options = format!("--script {}", file.path().display());
        self.run("spurious-waves", &options).succeeds();
        let result = self
            .run("spurious-waves", "--lock --step 5")
            .succeeds()
            .json();
        let steps = stops(&result, "reason", "step");
        assert_eq!(steps.len(), 5);
        for pair in steps.windows(2) {
            let wave = |stop: &Json| json!([stop["workgroup"], stop["wave"]]);
            assert_eq!(wave(pair[0]), wave(pair[1]));
            assert!([4, 8, 12].contains(&(hex(&pair[1]["pc"]) - hex(&pair[0]["pc"]))));
        }
    }

    /// A stop in a called function, at -O0, has its caller and the variables of both.
    fn backtrace_and_variables(&self) {
        let callee = line_of("preloaded.hip", "// in the callee");
        let launch = "-O0 --grid 1 --block 64 --arg u32[64] --arg u32:3 --arg u32:64";
        let options = format!("{launch} --break {callee} --show locals");
        let result = self
            .run(&kernel("preloaded.hip"), &options)
            .succeeds()
            .json();
        let found = stops(&result, "location", &callee);
        assert_eq!(found.len(), (64 / self.lanes()) as usize);
        for stop in found {
            let call = line_of("preloaded.hip", "// the call");
            assert_eq!(
                json!([stop["frames"][1]["function"], stop["frames"][1]["source"]]),
                json!(["scale", call])
            );
            let first = stop["wave"].as_u64().unwrap() * u64::from(self.lanes());
            let values = stop["values"].as_object().unwrap();
            let ids = Json::from_iter(first..first + u64::from(self.lanes()));
            assert!(values.values().any(|lanes| *lanes == ids), "{values:?}");
        }
    }

    /// A hang's capture gives the same verdict and waves when it is read back.
    fn verdict_and_capture(&self) {
        let folder = tempfile::tempdir().unwrap();
        let capture = folder.path().join("hang.wpc");
        let launch = "--grid 2 --block 64 --arg u32[1] --hang-after 300ms";
        let options = format!("{launch} --capture {}", capture.display());
        let live = self.run(&kernel("waits.hip"), &options).exits(124).json();
        assert_eq!(live["verdict"]["kind"], "spinning");
        assert_eq!(live["verdict"]["waits"][0]["until"], "7");
        let saved = common::waveprobe(["show", capture.to_str().unwrap(), "--json", "-"]).json();
        assert_eq!(saved["verdict"], live["verdict"]);
        assert_eq!(
            saved["dump"]["waves"].as_array().unwrap().len(),
            (128 / self.lanes()) as usize
        );
    }

    fn measurements(&self) {
        let jobs = [
            "suspend --waves 8 --client batched,bare",
            "barrier --waves 8 --how wave --held 1 --at before --hold 1ms",
        ];
        for job in jobs {
            let words = format!(
                "measure {job} --reps 3 --warmup 0 --json - {}",
                self.chip.with_units(2)
            );
            let finished = common::waveprobe(words.split(' '));
            if self.refuses_cooperation() && job.starts_with("barrier") {
                finished.exits(77);
                continue;
            }
            let result = finished.succeeds().json();
            assert_eq!(result["environment"]["gpu"]["arch"], self.chip.arch);
            assert!(!result["series"].as_array().unwrap().is_empty());
            let observed = result["observations"].as_array().into_iter().flatten();
            for it in observed.filter(|it| !it["name"].as_str().unwrap().contains("clock")) {
                assert_ne!(it["agrees"], false, "{it}");
            }
        }
    }
}

/// The short form has the main job, the slots, and the one of the other jobs whose turn it is.
fn try_chip(arch: &'static str, features: &'static str, turn: usize) {
    let setting = Setting {
        chip: Chip::named(arch),
        features,
    };
    setting.main_job("hip");
    setting.spurious_waves();
    let others: [fn(&Setting); 4] = [
        |it| it.main_job("hsa"),
        Setting::backtrace_and_variables,
        Setting::verdict_and_capture,
        Setting::measurements,
    ];
    common::scale(&others[turn..=turn], &others)
        .iter()
        .for_each(|job| job(&setting));
}

macro_rules! chips {
    ($($test:ident: $arch:literal, $features:literal, $turn:literal;)*) => {$(
        #[test]
        fn $test() {
            try_chip($arch, $features, $turn);
        }
    )*};
}

chips! {
    gfx950: "gfx950", "", 0;
    gfx1030: "gfx1030", "", 0;
    gfx1030_in_wave64_and_cu_mode: "gfx1030", "-mwavefrontsize64 -mcumode", 1;
    gfx1100: "gfx1100", "", 2;
    gfx1101_in_cu_mode: "gfx1101", "-mcumode", 1;
    gfx1151: "gfx1151", "", 1;
    gfx1201: "gfx1201", "", 3;
    gfx1201_in_wave64: "gfx1201", "-mwavefrontsize64", 2;
}

#[test]
fn assembly_has_the_wave_size_of_the_option_or_of_its_descriptor() {
    let body = "k:\ns_load_dwordx2 s[0:1], s[0:1], 0\nv_cmp_eq_u32 vcc, v0, v0\ns_bcnt1_i32_b64 s2, vcc\n\
        v_mov_b32 v0, 0\nv_mov_b32 v1, s2\ns_waitcnt 0\nglobal_store_dword v0, v1, s[0:1]\ns_endpgm\n";
    let descriptor = ".rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_wavefront_size32 0\n.amdhsa_kernarg_size 8\n\
        .amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 8\n.end_amdhsa_kernel\n";
    for (after, features) in [("", "-mwavefrontsize64"), (descriptor, "")] {
        let file = tempfile::Builder::new().suffix(".s").tempfile().unwrap();
        std::fs::write(&file, format!(".p2align 8\n{body}{after}")).unwrap();
        let setting = Setting {
            chip: Chip::named("gfx1030"),
            features,
        };
        let result = setting.run(
            file.path().to_str().unwrap(),
            "--grid 1 --block 64 --arg u32[1]",
        );
        assert_eq!(result.succeeds().json()["buffers"], json!([[64]]));
    }
}
