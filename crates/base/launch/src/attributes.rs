//! Launch attributes. The driver and the runtime API number them alike and lay their values out alike.

use crate::{Dim3, Reason};

/// The bytes of a `CUlaunchAttributeValue` or a `cudaLaunchAttributeValue`.
pub type AttributeValue = [u8; 64];

/// A `CUlaunchAttributeID`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AttributeId {
    Ignore = 0,
    AccessPolicyWindow = 1,
    Cooperative = 2,
    SynchronizationPolicy = 3,
    ClusterDimension = 4,
    ClusterSchedulingPolicy = 5,
    ProgrammaticStreamSerialization = 6,
    ProgrammaticEvent = 7,
    Priority = 8,
    MemSyncDomainMap = 9,
    MemSyncDomain = 10,
    PreferredClusterDimension = 11,
    LaunchCompletionEvent = 12,
    DeviceUpdatableKernelNode = 13,
    SharedMemoryCarveout = 14,
    NvlinkUtilCentricScheduling = 16,
}

impl AttributeId {
    /// Whether a launch takes this attribute.
    pub fn applies_to_launches(self) -> bool {
        self != Self::SynchronizationPolicy
    }

    /// Whether a stream keeps this attribute.
    pub fn applies_to_streams(self) -> bool {
        use AttributeId::*;
        matches!(
            self,
            AccessPolicyWindow | SynchronizationPolicy | Priority | MemSyncDomainMap | MemSyncDomain
        )
    }

    /// Whether a graph's kernel node keeps this attribute.
    pub fn applies_to_nodes(self) -> bool {
        use AttributeId::*;
        !matches!(
            self,
            Ignore
                | SynchronizationPolicy
                | ProgrammaticStreamSerialization
                | ProgrammaticEvent
                | PreferredClusterDimension
                | LaunchCompletionEvent
        )
    }
}

impl TryFrom<u32> for AttributeId {
    type Error = Reason;

    fn try_from(id: u32) -> Result<Self, Reason> {
        use AttributeId::*;
        let all = [
            Ignore,
            AccessPolicyWindow,
            Cooperative,
            SynchronizationPolicy,
            ClusterDimension,
            ClusterSchedulingPolicy,
            ProgrammaticStreamSerialization,
            ProgrammaticEvent,
            Priority,
            MemSyncDomainMap,
            MemSyncDomain,
            PreferredClusterDimension,
            LaunchCompletionEvent,
            DeviceUpdatableKernelNode,
            SharedMemoryCarveout,
            NvlinkUtilCentricScheduling,
        ];
        all.into_iter().find(|known| *known as u32 == id).ok_or(Reason::UnknownAttribute { id })
    }
}

/// A hint about which memory should stay in the L2 cache.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AccessPolicyWindow {
    /// Where the window starts.
    pub base: u64,
    /// Its size in bytes.
    pub bytes: u64,
    /// The share of accesses that get `hit`.
    pub hit_ratio: f32,
    /// A `CUaccessProperty`.
    pub hit: u32,
    /// The `CUaccessProperty` of the other accesses.
    pub miss: u32,
}

impl AccessPolicyWindow {
    /// The largest window.
    pub const MAX_BYTES: u64 = 128 << 20;
}

/// An event that a launch records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchEvent {
    /// The `CUevent`, or 0 for none.
    pub handle: u64,
    /// Its `CUevent_record_flags`.
    pub flags: u32,
    /// Whether a programmatic event fires as blocks start, without waiting for their trigger.
    pub at_block_start: bool,
}

/// Every launch attribute. The default is a launch that gives none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attributes {
    /// All blocks are resident together, and may synchronise as a grid.
    pub cooperative: bool,
    /// The size of a cluster in blocks.
    pub cluster: Option<Dim3>,
    /// The kernel may start before the one ahead of it in the stream ends.
    pub programmatic_serialization: bool,
    /// Recorded once every block has called its trigger.
    pub programmatic_event: LaunchEvent,
    /// Recorded once every block has started.
    pub completion_event: LaunchEvent,
    /// Lower numbers run first. A number outside the device's range is clamped.
    pub priority: i32,
    /// A larger cluster to use where resources allow.
    pub preferred_cluster: Option<Dim3>,
    /// The L2 cache hint.
    pub access_policy: AccessPolicyWindow,
    /// A `CUsynchronizationPolicy`, which applies to streams, or `u32::MAX` if none was chosen.
    pub synchronization_policy: u32,
    /// A `CUclusterSchedulingPolicy`.
    pub cluster_scheduling: u32,
    /// The physical domains of the default and the remote domain.
    pub sync_domain_map: [u8; 2],
    /// A `CUlaunchMemSyncDomain`.
    pub sync_domain: u32,
    /// Device code may update this launch's graph node.
    pub device_updatable: bool,
    /// The percentage of the L1 cache to use as shared memory.
    pub carveout: u32,
    /// Schedule blocks so as to even out NVLink traffic.
    pub nvlink_scheduling: bool,
}

impl Default for Attributes {
    fn default() -> Self {
        Self {
            cooperative: false,
            cluster: None,
            programmatic_serialization: false,
            programmatic_event: LaunchEvent::default(),
            completion_event: LaunchEvent::default(),
            priority: 0,
            preferred_cluster: None,
            access_policy: AccessPolicyWindow::default(),
            synchronization_policy: u32::MAX,
            cluster_scheduling: 0,
            sync_domain_map: [0, 1],
            sync_domain: 0,
            device_updatable: false,
            carveout: 0,
            nvlink_scheduling: false,
        }
    }
}

impl Attributes {
    /// How many physical memory synchronisation domains there are.
    pub const SYNC_DOMAINS: u8 = 4;

    /// Validates and stores one attribute. A refused value changes nothing.
    pub fn set(&mut self, id: AttributeId, value: &AttributeValue) -> Result<(), Reason> {
        let word = |at: usize| {
            u32::from_ne_bytes([value[4 * at], value[4 * at + 1], value[4 * at + 2], value[4 * at + 3]])
        };
        let wide = |at: usize| u64::from(word(at)) | u64::from(word(at + 1)) << 32;
        let size = || Some([word(0), word(1), word(2)]).filter(|size| *size != [0; 3]).map(Dim3::from);
        let first = word(0);
        match id {
            AttributeId::Ignore => {}
            AttributeId::AccessPolicyWindow => {
                let (hit_ratio, hit, miss) = (f32::from_bits(word(4)), word(5), word(6));
                let bytes = wide(2);
                allow("num_bytes", bytes, bytes <= AccessPolicyWindow::MAX_BYTES, "at most 128 MiB")?;
                allow("hitRatio", hit_ratio, (0.0..=1.0).contains(&hit_ratio), "a ratio from 0 to 1")?;
                allow("missProp", miss, miss <= 1, "the normal or the streaming property")?;
                self.access_policy = AccessPolicyWindow { base: wide(0), bytes, hit_ratio, hit, miss };
            }
            AttributeId::Cooperative => self.cooperative = first != 0,
            AttributeId::SynchronizationPolicy => {
                let known = (1..=4).contains(&first);
                self.synchronization_policy = allow("syncPolicy", first, known, "a CUsynchronizationPolicy")?;
            }
            AttributeId::ClusterDimension => self.cluster = size(),
            AttributeId::ClusterSchedulingPolicy => {
                let name = "clusterSchedulingPolicyPreference";
                self.cluster_scheduling = allow(name, first, first <= 2, "a CUclusterSchedulingPolicy")?;
            }
            AttributeId::ProgrammaticStreamSerialization => self.programmatic_serialization = first != 0,
            AttributeId::ProgrammaticEvent => {
                let flags =
                    allow("programmaticEvent.flags", word(2), word(2) <= 1, "0 or CU_EVENT_RECORD_EXTERNAL")?;
                self.programmatic_event =
                    LaunchEvent { handle: wide(0), flags, at_block_start: word(3) != 0 };
            }
            AttributeId::Priority => self.priority = first as i32,
            AttributeId::MemSyncDomainMap => {
                for domain in [value[0], value[1]] {
                    allow("memSyncDomainMap", domain, domain < Self::SYNC_DOMAINS, "domains from 0 to 3")?;
                }
                self.sync_domain_map = [value[0], value[1]];
            }
            AttributeId::MemSyncDomain => {
                self.sync_domain = allow("memSyncDomain", first, first <= 1, "a CUlaunchMemSyncDomain")?;
            }
            AttributeId::PreferredClusterDimension => self.preferred_cluster = size(),
            AttributeId::LaunchCompletionEvent => {
                let flags = allow(
                    "launchCompletionEvent.flags",
                    word(2),
                    word(2) <= 1,
                    "0 or CU_EVENT_RECORD_EXTERNAL",
                )?;
                self.completion_event = LaunchEvent { handle: wide(0), flags, at_block_start: false };
            }
            AttributeId::DeviceUpdatableKernelNode => {
                self.device_updatable = allow("deviceUpdatable", first, first <= 1, "0 or 1")? == 1;
            }
            AttributeId::SharedMemoryCarveout => {
                self.carveout = allow("sharedMemCarveout", first, first <= 100, "a percentage")?;
            }
            AttributeId::NvlinkUtilCentricScheduling => {
                self.nvlink_scheduling =
                    allow("nvlinkUtilCentricScheduling", first, first <= 1, "0 or 1")? == 1;
            }
        }
        Ok(())
    }

    /// One attribute's value, as C reads it.
    pub fn get(&self, id: AttributeId) -> AttributeValue {
        let halves = |wide: u64| [wide as u32, (wide >> 32) as u32];
        let size = |size: Option<Dim3>| encode(&size.map_or([0; 3], Dim3::to_array));
        let event = |event: LaunchEvent| {
            let [low, high] = halves(event.handle);
            encode(&[low, high, event.flags, event.at_block_start.into()])
        };
        match id {
            AttributeId::Ignore => encode(&[]),
            AttributeId::AccessPolicyWindow => {
                let AccessPolicyWindow { base, bytes, hit_ratio, hit, miss } = self.access_policy;
                let ([a, b], [c, d]) = (halves(base), halves(bytes));
                encode(&[a, b, c, d, hit_ratio.to_bits(), hit, miss])
            }
            AttributeId::Cooperative => encode(&[self.cooperative.into()]),
            AttributeId::SynchronizationPolicy => encode(&[self.synchronization_policy]),
            AttributeId::ClusterDimension => size(self.cluster),
            AttributeId::ClusterSchedulingPolicy => encode(&[self.cluster_scheduling]),
            AttributeId::ProgrammaticStreamSerialization => encode(&[self.programmatic_serialization.into()]),
            AttributeId::ProgrammaticEvent => event(self.programmatic_event),
            AttributeId::Priority => encode(&[self.priority as u32]),
            AttributeId::MemSyncDomainMap => encode(&[u16::from_ne_bytes(self.sync_domain_map).into()]),
            AttributeId::MemSyncDomain => encode(&[self.sync_domain]),
            AttributeId::PreferredClusterDimension => size(self.preferred_cluster),
            AttributeId::LaunchCompletionEvent => event(self.completion_event),
            AttributeId::DeviceUpdatableKernelNode => encode(&[self.device_updatable.into()]),
            AttributeId::SharedMemoryCarveout => encode(&[self.carveout]),
            AttributeId::NvlinkUtilCentricScheduling => encode(&[self.nvlink_scheduling.into()]),
        }
    }
}

fn allow<T: ToString>(name: &'static str, value: T, valid: bool, allowed: &'static str) -> Result<T, Reason> {
    if valid { Ok(value) } else { Err(Reason::AttributeValue { name, value: value.to_string(), allowed }) }
}

fn encode(words: &[u32]) -> AttributeValue {
    let mut value = [0; 64];
    for (bytes, word) in value.chunks_exact_mut(4).zip(words) {
        bytes.copy_from_slice(&word.to_ne_bytes());
    }
    value
}
