//! The strongly connected components of a graph of blocks or of functions.

const OUTSIDE: usize = usize::MAX;
const UNSEEN: usize = usize::MAX - 1;
const SEEN: usize = usize::MAX - 2;

/// The components of a graph whose nodes can all be reached from node 0. Edges lead only to later ones.
pub fn components(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    Graph::new(successors).components(&Vec::from_iter(0..successors.len()))
}

/// The part of a graph that node 0 reaches.
pub(crate) struct Graph<'a> {
    pub successors: &'a [Vec<usize>],
    pub predecessors: Vec<Vec<usize>>,
    pub reachable: Vec<usize>,
    /// One of the three constants, or the number of the node's component.
    state: Vec<usize>,
}

impl<'a> Graph<'a> {
    pub fn new(successors: &'a [Vec<usize>]) -> Self {
        let count = successors.len();
        let (predecessors, state) = (vec![Vec::new(); count], vec![UNSEEN; count]);
        let mut graph = Self { successors, predecessors, reachable: Vec::new(), state };
        graph.reachable = graph.postorder(&[0]);
        for &node in &graph.reachable {
            for &next in &successors[node] {
                graph.predecessors[next].push(node);
            }
        }
        graph.state.fill(OUTSIDE);
        graph
    }

    fn postorder(&mut self, roots: &[usize]) -> Vec<usize> {
        let mut finished = Vec::new();
        let mut stack: Vec<(usize, bool)> = roots.iter().map(|&root| (root, false)).collect();
        while let Some((node, expanded)) = stack.pop() {
            if expanded {
                finished.push(node);
            } else if self.state[node] == UNSEEN {
                self.state[node] = SEEN;
                stack.push((node, true));
                stack.extend(self.successors[node].iter().map(|&next| (next, false)));
            }
        }
        finished
    }

    /// The components of `nodes` alone, by Kosaraju's algorithm. Edges lead only to later ones.
    pub fn components(&mut self, nodes: &[usize]) -> Vec<Vec<usize>> {
        nodes.iter().for_each(|&node| self.state[node] = UNSEEN);
        let (mut components, mut stack) = (Vec::new(), Vec::new());
        for root in self.postorder(nodes).into_iter().rev() {
            let mut members = Vec::new();
            stack.push(root);
            while let Some(node) = stack.pop() {
                if self.state[node] == SEEN {
                    self.state[node] = components.len();
                    members.push(node);
                    stack.extend(&self.predecessors[node]);
                }
            }
            if !members.is_empty() {
                components.push(members);
            }
        }
        components
    }

    /// Which of the last [`Self::components`] holds this node.
    pub fn component(&self, node: usize) -> Option<usize> {
        Some(self.state[node]).filter(|&state| state != OUTSIDE)
    }

    /// Forgets the components of `nodes`, so that those of others can be found.
    pub fn forget(&mut self, nodes: &[usize]) {
        nodes.iter().for_each(|&node| self.state[node] = OUTSIDE);
    }
}
