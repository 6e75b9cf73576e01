// Makes the transfers that its parent sends and reports each result. It also recovers.
import { connect } from '../../src/client/connect.js';
import { defineTransfer, type Transfer } from './bank.js';

const transfer = defineTransfer('chaos');
const connecting = connect(JSON.parse(process.argv[2] as string));

process.on('message', async ({ id, input }: { id: string; input: Transfer }) => {
  const result = await transfer.run(await connecting, id, input);
  process.send?.(result);
});
process.on('disconnect', () => process.exit());
transfer.keepRecovering(await connecting, { onError: () => {} });
